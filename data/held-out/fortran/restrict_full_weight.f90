subroutine restrict_full_weight(nc, fine, coarse)
  implicit none
  integer, intent(in) :: nc
  real(8), intent(in) :: fine(2*nc+1)
  real(8), intent(out) :: coarse(nc)
  integer :: ic
  do ic = 1, nc
    coarse(ic) = 0.25d0*fine(2*ic-1) + 0.5d0*fine(2*ic) + 0.25d0*fine(2*ic+1)
  end do
end subroutine restrict_full_weight
