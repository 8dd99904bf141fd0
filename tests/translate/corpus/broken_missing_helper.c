float shape(float x);
void missing_helper(float *a, int n) {
  for (int i = 0; i < n; i++) a[i] = shape(a[i]); // refused: it calls shape
}
