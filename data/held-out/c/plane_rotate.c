void plane_rotate(int N, double *X, int INCX, double *Y, int INCY, double c, double s)
{
    for (int i = 0; i < N; i++) {
        double tmp = c * X[i*INCX] + s * Y[i*INCY];
        Y[i*INCY] = c * Y[i*INCY] - s * X[i*INCX];
        X[i*INCX] = tmp;
    }
}
