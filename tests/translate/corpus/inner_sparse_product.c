void sparse_product(int rows, const int *start, const int *column, const float *value, const float *x, float *y) {
  for (int r = 0; r < rows; r++) {
    float sum = 0;
    for (int e = start[r]; e < start[r + 1]; e++) sum += value[e] * x[column[e]];
    y[r] = sum;
  }
}
