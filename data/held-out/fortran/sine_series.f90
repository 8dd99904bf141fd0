subroutine sine_series(np, nmodes, b, x, f)
  implicit none
  integer, intent(in) :: np, nmodes
  real(8), intent(in) :: b(nmodes), x(np)
  real(8), intent(out) :: f(np)
  real(8) :: acc
  integer :: i, m
  do i = 1, np
    acc = 0.0d0
    do m = 1, nmodes
      acc = acc + b(m) * sin(m * x(i))
    end do
    f(i) = acc
  end do
end subroutine sine_series
