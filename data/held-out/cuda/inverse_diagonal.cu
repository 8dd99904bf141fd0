__global__ void inv_diag(const double *A, int lda, double *dinv, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) dinv[i] = 1.0 / A[i + i * lda];
}

void inverse_diagonal(const double *dA, int lda, double *dDinv, int n) {
  inv_diag<<<(n + 31) / 32, 32>>>(dA, lda, dDinv, n);
}
