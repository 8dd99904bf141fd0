void fold_halves(float *a, int half) {
  for (int i = 0; i < half; i++) a[i] += a[i + half];
}
