void range(const int *v, int n, int *low, int *high) {
  int least = v[0], most = v[0];
  for (int i = 1; i < n; i++) {
    if (v[i] < least) least = v[i];
    most = v[i] > most ? v[i] : most;
  }
  *low = least;
  *high = most;
}
