void nearest(int n, int m, const float *p, const float *q, int *match) {
  float best, d;
  for (int i = 0; i < n * 3; i += 3) {
    best = 1e30f;
    for (int j = 0; j < m * 3; j += 3) {
      d = fabsf(p[i] - q[j]) + fabsf(p[i + 1] - q[j + 1]) + fabsf(p[i + 2] - q[j + 2]);
      if (d < best) {
        best = d;
        match[i / 3] = j / 3;
      }
    }
  }
}
