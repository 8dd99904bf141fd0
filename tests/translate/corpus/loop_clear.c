int clear(double *sums, int *counts, int n) {
  if (sums == NULL || n < 1) return -1;
  memset(counts, 0, n * sizeof(int));
  for (int i = 0; i < n; i++) sums[i] = 0.0;
  return 0;
}
