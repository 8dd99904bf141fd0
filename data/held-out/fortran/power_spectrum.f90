subroutine power_spectrum(nf, c, pw)
  implicit none
  integer, intent(in) :: nf
  real, intent(in) :: c(2*nf)
  real, intent(out) :: pw(nf)
  integer :: k
  do k = 1, nf
    pw(k) = (c(2*k-1)**2 + c(2*k)**2) / real(nf)
  end do
end subroutine power_spectrum
