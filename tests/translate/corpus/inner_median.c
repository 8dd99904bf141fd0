void median(const int *in, int *out, int n) {
  int window[5], i, j, k, t;
  for (i = 2; i < n - 2; i++) {
    for (j = 0; j < 5; j++) window[j] = in[i + j - 2];
    for (j = 1; j < 5; j++)
      for (k = j; k > 0 && window[k] < window[k - 1]; k--) {
        t = window[k];
        window[k] = window[k - 1];
        window[k - 1] = t;
      }
    out[i] = window[2];
  }
}
