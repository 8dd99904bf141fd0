subroutine vorticity(nx, ny, dx, dy, u, v, zeta)
  implicit none
  integer, intent(in) :: nx, ny
  real, intent(in) :: dx, dy, u(nx,ny), v(nx,ny)
  real, intent(inout) :: zeta(nx,ny)
  integer :: i, j
  do j = 2, ny
    do i = 2, nx
      zeta(i,j) = (v(i,j) - v(i-1,j)) / dx - (u(i,j) - u(i,j-1)) / dy
    end do
  end do
end subroutine vorticity
