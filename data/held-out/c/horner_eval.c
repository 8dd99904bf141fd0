void horner_eval(const double *c, int degree, const double *xs, double *ys, int npoints) {
    for (int p = 0; p < npoints; ++p) {
        double acc = c[degree];
        for (int k = degree - 1; k >= 0; --k)
            acc = acc * xs[p] + c[k];
        ys[p] = acc;
    }
}
