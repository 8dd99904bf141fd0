void resample(const float *in, float *out, int from, int to) {
  for (int i = 0; i < to; i++) {
    int left = (int)((long)i * (from - 1) / to);
    out[i] = 0.5f * (in[left] + in[min(left + 1, from - 1)]);
  }
}
