void standardise(float *x, float *mean, float *var, int batch, int maps, int area) {
  int b, m, p;
  for (b = 0; b < batch; ++b)
    for (m = 0; m < maps; ++m)
      for (p = 0; p < area; ++p) {
        int at = b * maps * area + m * area + p;
        x[at] = (x[at] - mean[m]) / (sqrt(fabs(var[m])) + .00001f);
      }
}
