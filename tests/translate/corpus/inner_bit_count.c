void bit_count(const unsigned *words, int *counts, int n) {
  for (int i = 0; i < n; i++) {
    unsigned w = words[i];
    int count = 0;
    while (w) {
      w &= w - 1;
      count++;
    }
    counts[i] = count;
  }
}
