void diagonal(double *matrix, int order, double ridge) {
  for (int i = 0; i < order; i++) matrix[i * order + i] += ridge;
}
