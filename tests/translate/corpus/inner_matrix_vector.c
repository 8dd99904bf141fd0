void matrix_vector(double *y, const double *a, const double *x, int rows, int cols) {
  int i, j;
  for (i = 0; i < rows; i++) {
    y[i] = 0;
    for (j = 0; j < cols; j++) y[i] += a[i * cols + j] * x[j];
  }
}
