void periodic(const float *u, float *next, int n, float c) {
  for (int i = 0; i < n; i++) {
    int left = i == 0 ? n - 1 : i - 1;
    next[i] = u[i] + c * (u[left] + u[(i + 1) % n] - 2 * u[i]);
  }
}
