void map_variance(float *x, float *mean, int batch, int maps, int area, float *var) {
  float scale = 1. / (batch * area - 1);
  int m, b, p;
  for (m = 0; m < maps; ++m) {
    var[m] = 0;
    for (b = 0; b < batch; ++b)
      for (p = 0; p < area; ++p) var[m] += pow(x[(b * maps + m) * area + p] - mean[m], 2);
    var[m] *= scale;
  }
}
