void downward(int n, const int *a, int *b) {
  int i;
  for (i = n - 1; i >= 0; i--) b[i] = a[i] * a[i] - i;
}
