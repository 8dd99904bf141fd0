void flip_signs(float *a, int n) {
  unsigned *bits = (unsigned *)a;
  for (int i = 0; i < n; i++) bits[i] ^= 0x80000000u;
}
