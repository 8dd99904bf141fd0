void first_above(const float *score, int *found, int rows, int cols, float level) {
  for (int r = 0; r < rows; r++) {
    int c;
    for (c = 0; c < cols; c++)
      if (score[r * cols + c] > level) break;
    found[r] = c < cols ? c : -1;
  }
}
