subroutine bin_index(n, x, x0, width, ibin)
  implicit none
  integer, intent(in) :: n
  real, intent(in) :: x(n), x0, width
  integer, intent(out) :: ibin(n)
  integer :: i
  do i = 1, n
    ibin(i) = int((x(i) - x0) / width) + 1
  end do
end subroutine bin_index
