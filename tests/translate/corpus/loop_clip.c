void clip(float *values, int n, float limit) {
  for (int i = 0; i < n; i++) values[i] = min(limit, max(-limit, values[i]));
}
