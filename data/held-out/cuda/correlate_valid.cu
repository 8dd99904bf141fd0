__global__ void corr1d(const float *signal, const float *tmpl, float *result, int outLen, int tLen) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < outLen) {
        float acc = 0.0f;
        for (int k = 0; k < tLen; k++) {
            acc += signal[i + k] * tmpl[k];
        }
        result[i] = acc;
    }
}

void correlate_valid(const float *signal, const float *tmpl, float *result, int sigLen, int tLen) {
    int outLen = sigLen - tLen + 1;
    corr1d<<<(outLen + 255) / 256, 256>>>(signal, tmpl, result, outLen, tLen);
}
