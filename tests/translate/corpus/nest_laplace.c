void laplace(int rows, int cols, double u[rows][cols], double v[rows][cols]) {
  for (int i = 1; i < rows - 1; i++)
    for (int j = 1; j < cols - 1; j++) v[i][j] = 0.25 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]);
}
