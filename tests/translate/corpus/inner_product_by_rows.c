void product_by_rows(int M, int N, int K, float alpha, float *A, int lda, float *B, int ldb, float *C, int ldc) {
  int i, j, k;
  for (i = 0; i < M; ++i)
    for (k = 0; k < K; ++k) {
      register float part = alpha * A[i * lda + k];
      for (j = 0; j < N; ++j) C[i * ldc + j] += part * B[k * ldb + j];
    }
}
