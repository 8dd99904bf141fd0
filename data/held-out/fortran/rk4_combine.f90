subroutine rk4_combine(neq, h, k1, k2, k3, k4, y)
  implicit none
  integer, intent(in) :: neq
  real(kind=8), intent(in) :: h
  real(kind=8), intent(in) :: k1(neq), k2(neq), k3(neq), k4(neq)
  real(kind=8), intent(inout) :: y(neq)
  integer :: j
  do j = 1, neq
    y(j) = y(j) + h / 6.0d0 * (k1(j) + 2.0d0*k2(j) + 2.0d0*k3(j) + k4(j))
  end do
end subroutine rk4_combine
