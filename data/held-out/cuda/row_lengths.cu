__global__ void rowLengthsKernel(int numRows, const int* rowPtr, int* lengths)
{
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < numRows)
    {
        lengths[row] = rowPtr[row + 1] - rowPtr[row];
    }
}

void row_lengths(int numRows, const int* rowPtr, int* lengths)
{
    constexpr int kThreads = 256;
    rowLengthsKernel<<<(numRows + kThreads - 1) / kThreads, kThreads>>>(numRows, rowPtr, lengths);
}
