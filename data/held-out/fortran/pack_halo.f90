subroutine pack_halo(nsend, ntot, list, field, buf)
  implicit none
  integer, intent(in) :: nsend, ntot
  integer, intent(in) :: list(nsend)
  real(8), intent(in) :: field(ntot)
  real(8), intent(out) :: buf(nsend)
  integer :: l
  do l = 1, nsend
    buf(l) = field(list(l))
  end do
end subroutine pack_halo
