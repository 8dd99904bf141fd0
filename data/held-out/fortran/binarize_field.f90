subroutine binarize_field(m, n, img, level, mask)
  implicit none
  integer, intent(in) :: m, n
  real, intent(in) :: img(m,n), level
  integer, intent(out) :: mask(m,n)
  integer :: i, j
  do j = 1, n
    do i = 1, m
      mask(i,j) = merge(1, 0, img(i,j) >= level)
    end do
  end do
end subroutine binarize_field
