subroutine column_water(ncol, nz, q, dp, pwv)
  implicit none
  integer, intent(in) :: ncol, nz
  real(8), intent(in) :: q(ncol,nz), dp(ncol,nz)
  real(8), intent(out) :: pwv(ncol)
  real(8) :: s
  integer :: i, k
  do i = 1, ncol
    s = 0.0d0
    do k = 1, nz
      s = s + q(i,k) * dp(i,k)
    end do
    pwv(i) = s / 9.81d0
  end do
end subroutine column_water
