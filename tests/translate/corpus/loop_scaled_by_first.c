void scaled_by_first(float *out, const float *in, const float *norm, const int *length) {
  for (int i = 0; i < *length; i++) out[i] = in[i] / norm[0];
}
