subroutine central_derivative(nx, dx, f, dfdx)
  implicit none
  integer, intent(in) :: nx
  real, intent(in) :: dx, f(nx)
  real, intent(inout) :: dfdx(nx)
  integer :: ix
  do ix = 2, nx - 1
    dfdx(ix) = (f(ix+1) - f(ix-1)) / (2.0 * dx)
  end do
end subroutine central_derivative
