void optional_mask(int n, float *a, float *b, float *mix, float *c) {
  int i;
  for (i = 0; i < n; ++i) c[i] = mix[i] * a[i] + (1 - mix[i]) * (b ? b[i] : 0);
}
