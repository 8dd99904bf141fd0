__global__ void swap_kernel(int n, float *x, int incx, float *y, int incy)
{
    int i = (blockIdx.x + blockIdx.y*gridDim.x) * blockDim.x + threadIdx.x;
    if(i >= n) return;
    float t = x[i*incx];
    x[i*incx] = y[i*incy];
    y[i*incy] = t;
}

void swap_strided(int n, float *x, int incx, float *y, int incy)
{
    swap_kernel<<<(n + 511)/512, 512>>>(n, x, incx, y, incy);
}
