subroutine symmetric_part(n, a, s)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: a(n,n)
  real(8), intent(out) :: s(n,n)
  integer :: i, j
  do j = 1, n
    do i = 1, n
      s(i,j) = 0.5d0 * (a(i,j) + a(j,i))
    end do
  end do
end subroutine symmetric_part
