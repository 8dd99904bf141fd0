subroutine wind_speed(u, v, spd, n)
    implicit none
    integer, intent(in) :: n
    real, dimension(n), intent(in) :: u, v
    real, dimension(n), intent(out) :: spd
    integer :: i
    do i = 1, n
        spd(i) = sqrt(u(i)**2 + v(i)**2)
    end do
end subroutine wind_speed
