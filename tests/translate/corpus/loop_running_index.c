void running_index(const float *re, const float *im, float *packed, int n) {
  int i, k = 0;
  for (i = 0; i < n; i++) {
    packed[k++] = re[i];
    packed[k++] = im[i];
  }
}
