subroutine cell_centres(n, edges, xc)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: edges(0:n)
  real(8), intent(out) :: xc(n)
  integer :: i
  do i = 1, n
    xc(i) = 0.5d0 * (edges(i-1) + edges(i))
  end do
end subroutine cell_centres
