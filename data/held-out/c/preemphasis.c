void preemphasis(const float *x, float *y, int length, float coeff)
{
    for (int t = 1; t < length; ++t) {
        y[t] = x[t] - coeff * x[t - 1];
    }
}
