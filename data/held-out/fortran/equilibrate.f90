subroutine equilibrate(m, n, a, r, c)
  implicit none
  integer, intent(in) :: m, n
  double precision, intent(inout) :: a(m,n)
  double precision, intent(in) :: r(m), c(n)
  integer :: irow, jcol
  do jcol = 1, n
     do irow = 1, m
        a(irow,jcol) = r(irow) * a(irow,jcol) * c(jcol)
     enddo
  enddo
end subroutine equilibrate
