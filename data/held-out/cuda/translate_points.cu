__global__ void translateKernel(float *xyz, int numPoints, float tx, float ty, float tz)
{
    int pt = blockIdx.x * blockDim.x + threadIdx.x;
    if (pt >= numPoints) return;
    xyz[3 * pt + 0] += tx;
    xyz[3 * pt + 1] += ty;
    xyz[3 * pt + 2] += tz;
}

void translate_points(float *xyz, int numPoints, float tx, float ty, float tz)
{
    translateKernel<<<(numPoints + 255) / 256, 256>>>(xyz, numPoints, tx, ty, tz);
    cudaDeviceSynchronize();
}
