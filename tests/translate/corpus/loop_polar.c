void to_polar(float x, float y, float *radius, float *angle) {
  *radius = sqrtf(x * x + y * y);
  *angle = atan2f(y, x);
}
void polar(const float *xy, float *radius, float *angle, int n) {
  for (int i = 0; i < n; i++) to_polar(xy[2 * i], xy[2 * i + 1], &radius[i], angle + i);
}
