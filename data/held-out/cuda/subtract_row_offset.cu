__global__ void sub_row(float *m, const float *offset, int rows, int cols) {
    int c = blockIdx.x * blockDim.x + threadIdx.x;
    int r = blockIdx.y * blockDim.y + threadIdx.y;
    if (r >= rows || c >= cols) return;
    m[r * cols + c] -= offset[r];
}

void subtract_row_offset(float *m, const float *offset, int rows, int cols) {
    dim3 t(32, 8);
    dim3 g((cols + t.x - 1) / t.x, (rows + t.y - 1) / t.y);
    sub_row<<<g, t>>>(m, offset, rows, cols);
}
