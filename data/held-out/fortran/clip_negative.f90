SUBROUTINE clip_negative(ncell, q, qmin)
  IMPLICIT NONE
  INTEGER, INTENT(IN) :: ncell
  REAL, INTENT(INOUT) :: q(ncell)
  REAL, INTENT(IN) :: qmin
  INTEGER :: ic
  DO ic = 1, ncell
    IF (q(ic) < qmin) q(ic) = qmin
  END DO
END SUBROUTINE clip_negative
