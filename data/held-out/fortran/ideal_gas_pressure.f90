subroutine ideal_gas_pressure(nc, gam, rho, mom, etot, pres)
   implicit none
   integer, intent(in)  :: nc
   real(8), intent(in)  :: gam, rho(nc), mom(nc), etot(nc)
   real(8), intent(out) :: pres(nc)
   real(8) :: ekin
   integer :: i
   do i = 1, nc
      ekin = 0.5d0*mom(i)*mom(i)/rho(i)
      pres(i) = (gam - 1.d0)*(etot(i) - ekin)
   end do
end subroutine ideal_gas_pressure
