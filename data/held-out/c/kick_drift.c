void kick_drift(int natom, double dt, const double *force, const double *mass, double *vel, double *pos)
{
  int ia;
  for (ia = 0; ia < natom; ia++) {
    vel[ia] += 0.5 * dt * force[ia] / mass[ia];
    pos[ia] += dt * vel[ia];
  }
}
