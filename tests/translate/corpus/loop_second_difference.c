void second_difference(const double *u, double *d, int n, double h) {
  d[0] = 0;
  for (int i = 1; i < n - 1; i++) d[i] = (u[i - 1] - 2 * u[i] + u[i + 1]) / (h * h);
  d[n - 1] = 0;
}
