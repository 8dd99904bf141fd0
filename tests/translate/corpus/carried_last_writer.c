void last_writer(const int *slot, const float *in, float *out, int n) {
  for (int i = 0; i < n; i++)
    out[slot[i]] = in[i];
}
