void rank1_update(int m, int n, double alpha, const double *x, const double *y, double *a, int lda)
{
    int i, j;
    for (j = 0; j < n; j++)
        for (i = 0; i < m; i++)
            a[i + j * lda] += alpha * x[i] * y[j];
}
