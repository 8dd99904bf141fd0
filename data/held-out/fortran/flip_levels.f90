subroutine flip_levels(nlev, prof)
  implicit none
  integer, intent(in) :: nlev
  real, intent(inout) :: prof(nlev)
  real :: tmp
  integer :: k
  do k = 1, nlev / 2
    tmp = prof(k)
    prof(k) = prof(nlev + 1 - k)
    prof(nlev + 1 - k) = tmp
  end do
end subroutine flip_levels
