void shift_left(float *a, int n) {
  float *copy = malloc(n * sizeof(float));
  for (int i = 0; i < n; i++) copy[i] = a[(i + 1) % n];
  for (int i = 0; i < n; i++) a[i] = copy[i];
  free(copy);
}
