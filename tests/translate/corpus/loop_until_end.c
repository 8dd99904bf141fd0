void until_end(double *p, int n, double shift) {
  double *end = p + n;
  for (; p < end; ++p) *p += shift;
}
