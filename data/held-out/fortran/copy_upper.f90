subroutine copy_upper(n, a, lda, b, ldb)
  implicit none
  integer, intent(in) :: n, lda, ldb
  real, intent(in) :: a(lda,n)
  real, intent(inout) :: b(ldb,n)
  integer :: i, j
  do j = 1, n
    do i = 1, j
      b(i,j) = a(i,j)
    end do
  end do
end subroutine copy_upper
