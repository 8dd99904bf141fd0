void product(int m, int n, int k, float alpha, const float* restrict a, int lda, const float* b, float beta,
             float* c) {
  for (int row = 0; row < m; ++row) {
    for (int column = 0; column < n; ++column) {
      float sum = 0;
      for (int i = 0; i < k; ++i) sum += a[row * lda + i] * b[i * n + column];
      c[row * n + column] = alpha * sum + beta * c[row * n + column];
    }
  }
}
