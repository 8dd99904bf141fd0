void matrix_product(int *a, int *b, int *c, int m, int n, int k) {
  for (int i = 0; i < m; ++i)
    for (int j = 0; j < k; ++j) {
      int sum = 0;
      for (int h = 0; h < n; ++h) sum += a[i * n + h] * b[h * k + j];
      c[i * k + j] = sum;
    }
}
