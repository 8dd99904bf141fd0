__global__ void truncate_bits(const unsigned int *bits, unsigned short *half_bits, size_t n) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) half_bits[i] = (unsigned short)(bits[i] >> 16);
}

void bf16_truncate(const unsigned int *bits, unsigned short *half_bits, size_t n) {
    truncate_bits<<<(unsigned)((n + 255) / 256), 256>>>(bits, half_bits, n);
}
