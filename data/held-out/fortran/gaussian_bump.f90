subroutine gaussian_bump(nx, ny, x, y, amp, w, h)
  implicit none
  integer, intent(in) :: nx, ny
  real(8), intent(in) :: x(nx), y(ny), amp, w
  real(8), intent(out) :: h(nx,ny)
  real(8) :: r2
  integer :: ix, iy
  do iy = 1, ny
    do ix = 1, nx
      r2 = x(ix)**2 + y(iy)**2
      h(ix,iy) = amp * exp(-r2 / (w*w))
    end do
  end do
end subroutine gaussian_bump
