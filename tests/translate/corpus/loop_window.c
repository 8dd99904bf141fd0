#define PI 3.14159265358979
void window(float *signal, int length) {
  for (int i = 0; i <= length - 1; i++) signal[i] *= 0.5 - 0.5 * cos(2 * PI * i / length);
}
