void relu(const float *in, float *out, int n) {
  int i;
  for (i = 0; i < n; i++) out[i] = in[i] > 0 ? in[i] : 0;
}
