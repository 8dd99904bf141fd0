subroutine put_payoff(npath, s, strike, payoff)
    implicit none
    integer, intent(in) :: npath
    real(8), intent(in) :: s(npath), strike
    real(8), intent(out) :: payoff(npath)
    integer :: ip
    do ip = 1, npath
        payoff(ip) = max(strike - s(ip), 0.0d0)
    end do
end subroutine put_payoff
