__global__ void ekin_kernel(int np, const double *m, const double *vx, const double *vy, const double *vz, double *ek)
{
  int ip = blockIdx.x * blockDim.x + threadIdx.x;
  if (ip < np)
    ek[ip] = 0.5 * m[ip] * (vx[ip] * vx[ip] + vy[ip] * vy[ip] + vz[ip] * vz[ip]);
}

void kinetic_energy(int np, const double *m, const double *vx, const double *vy, const double *vz, double *ek)
{
  dim3 block(192, 1, 1);
  dim3 grid((np + 191) / 192, 1, 1);
  ekin_kernel<<<grid, block>>>(np, m, vx, vy, vz, ek);
}
