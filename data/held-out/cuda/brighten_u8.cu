__global__ void brighten(unsigned char *img, int delta, int total)
{
    int p = threadIdx.x + blockDim.x * blockIdx.x;
    if (p < total) {
        int v = img[p] + delta;
        img[p] = v > 255 ? 255 : (v < 0 ? 0 : v);
    }
}

void brighten_u8(unsigned char *img, int delta, int width, int height)
{
    int total = width * height;
    brighten<<<(total + 511) / 512, 512>>>(img, delta, total);
}
