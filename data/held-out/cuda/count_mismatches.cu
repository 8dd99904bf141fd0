__global__ void mismatchKernel(const char *reads, const char *ref, int *mm, int nReads, int readLen)
{
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= nReads) return;
    int cnt = 0;
    for (int j = 0; j < readLen; j++)
        if (reads[r * readLen + j] != ref[j]) cnt++;
    mm[r] = cnt;
}

void count_mismatches(const char *reads, const char *ref, int *mm, int nReads, int readLen)
{
    mismatchKernel<<<(nReads + 63) / 64, 64>>>(reads, ref, mm, nReads, readLen);
}
