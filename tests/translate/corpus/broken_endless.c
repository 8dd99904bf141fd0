void endless(float *a, int n) {
  int i = 0;
  while (i < n) a[i] += 1; // refused: the loop does not count
}
