subroutine alternate_signs(n, a)
  implicit none
  integer, intent(in) :: n
  real, intent(inout) :: a(n)
  integer :: i
  do i = 2, n, 2
    a(i) = -a(i)
  end do
end subroutine alternate_signs
