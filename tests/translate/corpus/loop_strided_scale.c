void strided_scale(int count, double factor, double *v, int step) {
  int k;
  for (k = 0; k < count; ++k) v[k * step] *= factor;
}
