void concatenate(int na, float *a, int nb, float *b, int batch, float *out) {
  int i, j, at = 0;
  for (j = 0; j < batch; ++j) {
    for (i = 0; i < na; ++i) out[at++] = a[j * na + i];
    for (i = 0; i < nb; ++i) out[at++] = b[j * nb + i];
  }
}
