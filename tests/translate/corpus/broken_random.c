void noise(float *a, int n) {
  for (int i = 0; i < n; i++) a[i] = rand() % 10; // refused: it calls rand
}
