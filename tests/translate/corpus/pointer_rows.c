void row_pointers(float **rows, int n, int m) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) rows[i][j] *= 2;
}
