void masked_add(float *__restrict acc, const float *__restrict val, const int *__restrict active, int n) {
  for (int i = 0; i < n; ++i)
    if (active[i]) acc[i] += val[i];
}
