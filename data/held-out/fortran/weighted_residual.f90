subroutine weighted_residual(m, yobs, ycalc, sigma, res)
  implicit none
  integer, intent(in) :: m
  real(8), intent(in) :: yobs(m), ycalc(m), sigma(m)
  real(8), intent(out) :: res(m)
  res = (yobs - ycalc) / sigma
end subroutine weighted_residual
