void rank_one(int m, int n, double alpha, double *x, double *y, double *a, int lda) {
  int i, j;
  double t;
  for (j = 0; j < n; j++) {
    if (y[j] != 0.0) {
      t = alpha * y[j];
      for (i = 0; i < m; i++) a[i + j * lda] += x[i] * t;
    }
  }
}
