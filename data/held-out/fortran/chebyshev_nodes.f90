subroutine chebyshev_nodes(n, x)
  implicit none
  integer, intent(in) :: n
  real(8), intent(out) :: x(n)
  real(8), parameter :: pi = 3.141592653589793d0
  integer :: k
  do k = 1, n
    x(k) = cos(pi * dble(2*k - 1) / dble(2*n))
  end do
end subroutine chebyshev_nodes
