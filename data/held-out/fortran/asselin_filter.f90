subroutine asselin_filter(n, nu, fold, fnow, fnew)
  implicit none
  integer, intent(in) :: n
  real, intent(in) :: nu, fnew(n)
  real, intent(inout) :: fold(n), fnow(n)
  integer :: i
  do i = 1, n
    fold(i) = fnow(i) + nu * (fold(i) - 2.0 * fnow(i) + fnew(i))
    fnow(i) = fnew(i)
  end do
end subroutine asselin_filter
