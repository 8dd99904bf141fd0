void transpose_in_place(float *a, int n) {
  int i, j;
  for (i = 0; i < n - 1; ++i) {
    for (j = i + 1; j < n; ++j) {
      float t = a[i * n + j];
      a[i * n + j] = a[j * n + i];
      a[j * n + i] = t;
    }
  }
}
