void softmax_row(float *in, int n, float *out) {
  int i;
  float sum = 0, top = -FLT_MAX;
  for (i = 0; i < n; ++i)
    if (in[i] > top) top = in[i];
  for (i = 0; i < n; ++i) {
    out[i] = exp(in[i] - top);
    sum += out[i];
  }
  for (i = 0; i < n; ++i) out[i] /= sum;
}
void softmax(float *in, int n, int rows, int pitch, float *out) {
  for (int r = 0; r < rows; ++r) softmax_row(in + r * pitch, n, out + r * pitch);
}
