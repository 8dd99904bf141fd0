void column_means(const double *data, int nobs, int nvars, double *means)
{
    int i, j;
    for (j = 0; j < nvars; j++) {
        means[j] = 0.0;
        for (i = 0; i < nobs; i++)
            means[j] += data[i * nvars + j];
        means[j] /= nobs;
    }
}
