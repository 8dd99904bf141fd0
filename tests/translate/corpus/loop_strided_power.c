void strided_power(int count, float exponent, float *from, int from_step, float *to, int to_step) {
  int k;
  for (k = 0; k < count; ++k) to[k * to_step] = pow(from[k * from_step], exponent);
}
