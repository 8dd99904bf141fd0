void channel_bias(float *x, const float *bias, int total, int channels, int area) {
  for (int index = 0; index < total; index++) x[index] += bias[(index / area) % channels];
}
