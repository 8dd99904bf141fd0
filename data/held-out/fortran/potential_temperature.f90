subroutine potential_temperature(n, t, p, theta)
  implicit none
  integer, intent(in) :: n
  real, intent(in) :: t(n), p(n)
  real, intent(out) :: theta(n)
  integer :: k
  do k = 1, n
    theta(k) = t(k) * (100000.0 / p(k))**0.286
  end do
end subroutine potential_temperature
