__global__ void ell_kernel(int nrows, int width, const int *cols, const double *vals, const double *x, double *y)
{
    int row = blockDim.x * blockIdx.x + threadIdx.x;
    if (row < nrows) {
        double dot = 0;
        for (int k = 0; k < width; k++) {
            int c = cols[k * nrows + row];
            if (c >= 0) dot += vals[k * nrows + row] * x[c];
        }
        y[row] = dot;
    }
}

void ell_spmv(int nrows, int width, const int *cols, const double *vals, const double *x, double *y)
{
    ell_kernel<<<(nrows + 255) / 256, 256>>>(nrows, width, cols, vals, x, y);
}
