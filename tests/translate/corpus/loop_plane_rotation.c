void plane_rotation(int n, double *x, int incx, double *y, int incy, double c, double s) {
  int i, ix = 0, iy = 0;
  double t;
  if (n <= 0) return;
  if (incx < 0) ix = (1 - n) * incx;
  if (incy < 0) iy = (1 - n) * incy;
  for (i = 0; i < n; i++) {
    t = c * x[ix] + s * y[iy];
    y[iy] = c * y[iy] - s * x[ix];
    x[ix] = t;
    ix += incx;
    iy += incy;
  }
}
