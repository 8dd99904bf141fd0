subroutine apply_tendency3d(im, jm, km, dt, tend, phi)
  implicit none
  integer, intent(in) :: im, jm, km
  real, intent(in) :: dt
  real, dimension(im,jm,km), intent(in) :: tend
  real, dimension(im,jm,km), intent(inout) :: phi
  integer :: i, j, k
  do k = 1, km
    do j = 1, jm
      do i = 1, im
        phi(i,j,k) = phi(i,j,k) + dt * tend(i,j,k)
      end do
    end do
  end do
end subroutine apply_tendency3d
