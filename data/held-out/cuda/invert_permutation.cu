__global__ void invert_perm_kernel(const int *perm, int *inv, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) inv[perm[i]] = i;
}

void invert_permutation(const int *perm, int *inv, int n)
{
    invert_perm_kernel<<<(n + 255) / 256, 256, 0, 0>>>(perm, inv, n);
}
