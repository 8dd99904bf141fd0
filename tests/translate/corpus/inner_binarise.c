void binarise(float *weights, int filters, int size, float *signs) {
  int f, i;
  for (f = 0; f < filters; ++f) {
    float mean = 0;
    for (i = 0; i < size; ++i) mean += fabs(weights[f * size + i]);
    mean = mean / size;
    for (i = 0; i < size; ++i) signs[f * size + i] = (weights[f * size + i] > 0) ? mean : -mean;
  }
}
