subroutine layer_depths(nk, np, dz, z)
  implicit none
  integer, intent(in) :: nk, np
  real, intent(in) :: dz(nk,np)
  real, intent(out) :: z(nk,np)
  integer :: k, p
  do p = 1, np
    z(1,p) = dz(1,p)
    do k = 2, nk
      z(k,p) = z(k-1,p) + dz(k,p)
    end do
  end do
end subroutine layer_depths
