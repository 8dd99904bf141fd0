void adam(float *w, float *g, float *m, float *v, int n, int t, float rate, float b1, float b2) {
  float c1 = 1 - powf(b1, t), c2 = 1 - powf(b2, t);
  for (int i = 0; i < n; i++) {
    m[i] = b1 * m[i] + (1 - b1) * g[i];
    v[i] = b2 * v[i] + (1 - b2) * g[i] * g[i];
    w[i] -= rate * (m[i] / c1) / (sqrtf(v[i] / c2) + 1e-8f);
  }
}
