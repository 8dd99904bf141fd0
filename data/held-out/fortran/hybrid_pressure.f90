subroutine hybrid_pressure(ncol, nlev, ak, bk, ps, p)
  implicit none
  integer, intent(in) :: ncol, nlev
  real, intent(in) :: ak(nlev), bk(nlev), ps(ncol)
  real, intent(out) :: p(ncol,nlev)
  integer :: jl, jk
  do jk = 1, nlev
    do jl = 1, ncol
      p(jl,jk) = ak(jk) + bk(jk) * ps(jl)
    end do
  end do
end subroutine hybrid_pressure
