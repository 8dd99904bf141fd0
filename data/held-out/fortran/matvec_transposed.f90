subroutine matvec_transposed(m, n, a, x, y)
  implicit none
  integer, intent(in) :: m, n
  real, intent(in) :: a(m,n), x(m)
  real, intent(out) :: y(n)
  integer :: i, j
  do j = 1, n
    y(j) = 0.0
    do i = 1, m
      y(j) = y(j) + a(i,j) * x(i)
    end do
  end do
end subroutine matvec_transposed
