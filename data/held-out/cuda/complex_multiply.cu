__global__ void cmul(const float *a, const float *b, float *c, int n) {
    int k = blockIdx.x * blockDim.x + threadIdx.x;
    if (k < n) {
        float ar = a[2*k], ai = a[2*k+1];
        float br = b[2*k], bi = b[2*k+1];
        c[2*k]   = ar * br - ai * bi;
        c[2*k+1] = ar * bi + ai * br;
    }
}

void complex_multiply(const float *a, const float *b, float *c, int n) {
    cmul<<<(n + 255) / 256, 256>>>(a, b, c, n);
}
