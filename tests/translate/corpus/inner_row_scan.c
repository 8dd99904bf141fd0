void row_scan(int *table, int rows, int cols) {
  for (int r = 0; r < rows; r++)
    for (int c = 1; c < cols; c++) table[r * cols + c] += table[r * cols + c - 1];
}
