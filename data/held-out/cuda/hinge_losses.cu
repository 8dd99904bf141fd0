__global__ void hingeKernel(const float *score, const float *label, float *loss, int numSamples)
{
    int s = blockIdx.x * blockDim.x + threadIdx.x;
    if (s >= numSamples)
        return;
    loss[s] = fmaxf(0.0f, 1.0f - label[s] * score[s]);
}

void hinge_losses(const float *score, const float *label, float *loss, int numSamples)
{
    int threadsPerBlock = 256;
    int blocksPerGrid = (numSamples + threadsPerBlock - 1) / threadsPerBlock;
    hingeKernel<<<blocksPerGrid, threadsPerBlock>>>(score, label, loss, numSamples);
}
