subroutine periodic_difference(n, a, d)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: a(n)
  real(8), intent(out) :: d(n)
  integer :: i, ip1
  do i = 1, n
    ip1 = mod(i, n) + 1
    d(i) = a(ip1) - a(i)
  end do
end subroutine periodic_difference
