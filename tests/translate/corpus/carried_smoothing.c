void smoothing(const float *in, float *out, int n, float keep) {
  float level = 0;
  for (int i = 0; i < n; i++) {
    level = keep * level + in[i];
    out[i] = level;
  }
}
