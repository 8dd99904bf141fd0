#include <math.h>
void adagrad_apply(int len, float *var, float *accum, const float *g, float rate) {
  for (int k = 0; k < len; ++k) {
    accum[k] += g[k] * g[k];
    var[k] -= rate * g[k] / (sqrtf(accum[k]) + 1e-7f);
  }
}
