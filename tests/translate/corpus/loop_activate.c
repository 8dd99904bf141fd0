typedef enum { LINEAR, LOGISTIC, LEAKY, SOFTPLUS } KIND;
static inline float logistic(float x) { return 1. / (1. + exp(-x)); }
float apply(float x, KIND kind) {
  switch (kind) {
    case LOGISTIC: return logistic(x);
    case LEAKY: return x > 0 ? x : .1 * x;
    case SOFTPLUS: return log1p(exp(x));
    default: break;
  }
  return x;
}
void activate(float *x, const int n, const KIND kind) {
  int i;
  for (i = 0; i < n; ++i) x[i] = apply(x[i], kind);
}
