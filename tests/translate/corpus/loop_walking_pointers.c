void walking_pointers(float *out, const float *a, const float *b, int n) {
  while (n--) *out++ = *a++ - *b++;
}
