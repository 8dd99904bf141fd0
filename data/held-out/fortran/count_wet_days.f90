subroutine count_wet_days(nday, nsta, rain, thr, nwet)
  implicit none
  integer, intent(in) :: nday, nsta
  real, intent(in) :: rain(nday,nsta), thr
  integer, intent(out) :: nwet(nsta)
  integer :: is, id, cnt
  do is = 1, nsta
    cnt = 0
    do id = 1, nday
      if (rain(id,is) > thr) cnt = cnt + 1
    end do
    nwet(is) = cnt
  end do
end subroutine count_wet_days
