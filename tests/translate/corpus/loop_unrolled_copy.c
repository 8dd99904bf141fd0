void unrolled_copy(int n, float *src, float *dst) {
  int i, m = n % 4;
  for (i = 0; i < m; i++) dst[i] = src[i];
  if (n < 4) return;
  for (i = m; i < n; i += 4) {
    dst[i] = src[i];
    dst[i + 1] = src[i + 1];
    dst[i + 2] = src[i + 2];
    dst[i + 3] = src[i + 3];
  }
}
