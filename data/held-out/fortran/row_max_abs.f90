subroutine row_max_abs(nr, nc, a, big)
  implicit none
  integer, intent(in) :: nr, nc
  double precision, intent(in) :: a(nr,nc)
  double precision, intent(out) :: big(nr)
  double precision :: t
  integer :: ir, ic
  do ir = 1, nr
    t = 0.d0
    do ic = 1, nc
      t = max(t, abs(a(ir,ic)))
    end do
    big(ir) = t
  end do
end subroutine row_max_abs
