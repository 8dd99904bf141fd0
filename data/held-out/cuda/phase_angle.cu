#include <math.h>

__global__ void k_phase(const double *re, const double *im, double *phi, int n) {
    const int gid = blockIdx.x * blockDim.x + threadIdx.x;
    if (gid < n) phi[gid] = atan2(im[gid], re[gid]);
}

void phase_angle(const double *re, const double *im, double *phi, int n) {
    if (n <= 0) return;
    k_phase<<<(n - 1) / 256 + 1, 256>>>(re, im, phi, n);
}
