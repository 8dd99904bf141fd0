#include <math.h>
void discount_cashflows(int m, const double *cash, const double *tenor, double rate, double *pv) {
    for (int i = 0; i < m; i++) {
        pv[i] = cash[i] * exp(-rate * tenor[i]);
    }
}
