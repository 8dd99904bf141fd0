void add_ridge(double *gram, int order, int ldg, double ridge)
{
    for (int d = 0; d < order; ++d)
        gram[d * ldg + d] += ridge;
}
