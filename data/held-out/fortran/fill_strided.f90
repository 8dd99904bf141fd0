subroutine fill_strided(n, val, x, incx)
  implicit none
  integer, intent(in) :: n, incx
  real(8), intent(in) :: val
  real(8), intent(inout) :: x(1 + (n-1)*incx)
  integer :: i
  do i = 1, n
    x(1 + (i-1)*incx) = val
  end do
end subroutine fill_strided
