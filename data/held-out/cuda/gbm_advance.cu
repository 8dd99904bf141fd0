__global__ void gbm(float *S, const float *z, float mu_dt, float sig_sqdt, int paths)
{
    int p = blockIdx.x * blockDim.x + threadIdx.x;
    while (p < paths) {
        S[p] *= expf(mu_dt + sig_sqdt * z[p]);
        p += blockDim.x * gridDim.x;
    }
}

void gbm_advance(float *S, const float *z, float mu_dt, float sig_sqdt, int paths)
{
    gbm<<<120, 128>>>(S, z, mu_dt, sig_sqdt, paths);
}
