float dot(int n, float *x, int incx, float *y, int incy) {
  int i;
  float sum = 0;
  for (i = 0; i < n; ++i) sum += x[i * incx] * y[i * incy];
  return sum;
}
