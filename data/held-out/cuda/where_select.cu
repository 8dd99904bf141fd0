__global__ void where_kernel(const int *cond, const double *a, const double *b, double *out, int n) {
    int start = blockIdx.x * blockDim.x + threadIdx.x;
    int step = gridDim.x * blockDim.x;
    for (int k = start; k < n; k += step)
        out[k] = cond[k] ? a[k] : b[k];
}

void where_select(const int *cond, const double *a, const double *b, double *out, int n) {
    where_kernel<<<64, 256>>>(cond, a, b, out, n);
}
