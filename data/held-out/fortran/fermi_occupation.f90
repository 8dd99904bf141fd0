subroutine fermi_occupation(nbnd, eig, ef, kt, occ)
  implicit none
  integer, intent(in) :: nbnd
  double precision, intent(in) :: eig(nbnd), ef, kt
  double precision, intent(out) :: occ(nbnd)
  integer :: ib
  ! two electrons per band
  do ib = 1, nbnd
     occ(ib) = 2.d0 / (1.d0 + exp((eig(ib) - ef) / kt))
  enddo
end subroutine fermi_occupation
