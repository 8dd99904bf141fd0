#define TILE 16

__global__ void eye_kernel(double *A, int m, int n, int ld)
{
    int i = blockIdx.x * TILE + threadIdx.x;
    int j = blockIdx.y * TILE + threadIdx.y;
    if (i < m && j < n)
        A[i + j * ld] = (i == j) ? 1.0 : 0.0;
}

void set_identity(double *A, int m, int n, int ld)
{
    eye_kernel<<<dim3((m + TILE - 1) / TILE, (n + TILE - 1) / TILE), dim3(TILE, TILE)>>>(A, m, n, ld);
}
