__global__ void matmul_nt_kernel(const float *A, const float *B, float *C, int M, int N, int K) {
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < M && col < N) {
        float sum = 0.f;
        for (int k = 0; k < K; ++k) sum += A[row * K + k] * B[col * K + k];
        C[row * N + col] = sum;
    }
}

void matmul_nt(const float *A, const float *B, float *C, int M, int N, int K) {
    dim3 threads(16, 16);
    dim3 blocks((N + 15) / 16, (M + 15) / 16);
    matmul_nt_kernel<<<blocks, threads>>>(A, B, C, M, N, K);
}
