__global__ void reinhard(float *hdr, float exposure, float invGamma, int len)
{
    int id = blockIdx.x * blockDim.x + threadIdx.x;
    if (id < len) {
        float v = hdr[id] * exposure;
        hdr[id] = powf(v / (1.0f + v), invGamma);
    }
}

void tonemap_reinhard(float *hdr, float exposure, float gamma, int len)
{
    reinhard<<<len / 256 + 1, 256>>>(hdr, exposure, 1.0f / gamma, len);
}
