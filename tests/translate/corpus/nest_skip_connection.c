void skip_connection(int batch, int w1, int c1, float *add, int w2, int c2, float *out) {
  int stride = w1 / w2, sample = w2 / w1;
  if (stride < 1) stride = 1;
  if (sample < 1) sample = 1;
  int w = w1 < w2 ? w1 : w2, c = c1 < c2 ? c1 : c2;
  int b, k, i;
  for (b = 0; b < batch; ++b)
    for (k = 0; k < c; ++k)
      for (i = 0; i < w; ++i) out[i * sample + w2 * (k + c2 * b)] += add[i * stride + w1 * (k + c1 * b)];
}
