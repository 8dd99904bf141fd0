void unit_columns(float *x, float *scale, int batch, int maps, int area) {
  int b, m, p;
  for (b = 0; b < batch; ++b)
    for (p = 0; p < area; ++p) {
      float sum = 0;
      for (m = 0; m < maps; ++m) sum += powf(x[b * maps * area + m * area + p], 2);
      sum = sqrtf(sum);
      if (sum == 0) sum = 1;
      for (m = 0; m < maps; ++m) {
        int at = b * maps * area + m * area + p;
        x[at] /= sum;
        scale[at] = (1 - x[at]) / sum;
      }
    }
}
