void two_passes(float *a, float *b, int n) {
  int i;
  for (i = 0; i < n; i++) a[i] = 2 * b[i];
  for (i = 1; i < n; i++) b[i] = a[i] - a[i - 1];
}
