subroutine minmod_slopes(n, dl, dr, slope)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: dl(n), dr(n)
  real(8), intent(out) :: slope(n)
  integer :: i
  do i = 1, n
    if (dl(i) * dr(i) > 0.0d0) then
      slope(i) = sign(min(abs(dl(i)), abs(dr(i))), dl(i))
    else
      slope(i) = 0.0d0
    end if
  end do
end subroutine minmod_slopes
