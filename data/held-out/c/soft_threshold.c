void soft_threshold(double *coef, int ncoef, double lambda)
{
    for (int j = 0; j < ncoef; j++) {
        if (coef[j] > lambda) coef[j] -= lambda;
        else if (coef[j] < -lambda) coef[j] += lambda;
        else coef[j] = 0.0;
    }
}
