__global__ void add_pos(float *x, const float *pos, int T, int C) {
    int token = blockIdx.x;
    for (int c = threadIdx.x; c < C; c += blockDim.x)
        x[token * C + c] += pos[(token % T) * C + c];
}

void add_position_embedding(float *x, const float *pos, int B, int T, int C) {
    add_pos<<<B * T, 128>>>(x, pos, T, C);
}
