subroutine nudge_state(n, dt, tau, obs, x)
  implicit none
  integer, intent(in) :: n
  double precision, intent(in) :: dt, tau, obs(n)
  double precision, intent(inout) :: x(n)
  double precision :: w
  integer :: i
  w = dt / tau
  do i = 1, n
    x(i) = x(i) + w * (obs(i) - x(i))
  end do
end subroutine nudge_state
