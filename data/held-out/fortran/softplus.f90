pure subroutine softplus(n, z, a)
  implicit none
  integer, intent(in) :: n
  real, intent(in) :: z(n)
  real, intent(out) :: a(n)
  integer :: i
  do concurrent (i = 1:n)
    a(i) = log(1.0 + exp(z(i)))
  end do
end subroutine softplus
