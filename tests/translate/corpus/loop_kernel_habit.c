void kernel_habit(int *data, int n, int launched) {
  for (int id = 0; id < launched; id++) {
    if (id >= n) return;
    data[id] = data[id] % 7 + 1;
  }
}
