subroutine ocean_cooling(npt, land, flux, coef, sst)
  implicit none
  integer, intent(in) :: npt, land(npt)
  real, intent(in) :: flux(npt), coef
  real, intent(inout) :: sst(npt)
  integer :: ji
  do ji = 1, npt
    if (land(ji) /= 0) cycle
    sst(ji) = sst(ji) - coef * flux(ji)
  end do
end subroutine ocean_cooling
