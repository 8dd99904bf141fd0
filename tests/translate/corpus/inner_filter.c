void filter(const float *in, const float *taps, float *out, int n, int width) {
  for (int i = 0; i < n; i++) {
    float sum = 0;
    for (int j = 0; j < width; j++) {
      int at = i - width / 2 + j;
      if (at >= 0 && at < n) sum += in[at] * taps[j];
    }
    out[i] = sum;
  }
}
