#include <math.h>
void rbf_gram(const double *s, const double *t, double *K, int ns, int nt, double gamma)
{
    for (int i = 0; i < ns; ++i)
        for (int j = 0; j < nt; ++j) {
            double d = s[i] - t[j];
            K[i * nt + j] = exp(-gamma * d * d);
        }
}
