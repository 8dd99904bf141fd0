void no_effect(const float *a, int n) { // refused: no_effect has no effect
  float sum = 0;
  for (int i = 0; i < n; i++) sum += a[i];
}
