subroutine saturation_pressure(npts, tc, es)
  implicit none
  integer, intent(in) :: npts
  real(8), intent(in) :: tc(npts)
  real(8), intent(out) :: es(npts)
  integer :: i
  do i = 1, npts
     es(i) = 611.2d0 * exp(17.67d0 * tc(i) / (tc(i) + 243.5d0))
  enddo
end subroutine
