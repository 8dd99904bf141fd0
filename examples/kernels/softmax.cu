// A kernel and its reference, as `perceptile-testbed check` takes them. softmax.check has the flags.
#include <cmath>

void softmax_cpu(float* out, const float* in, int rows, int width) {
  for (int row = 0; row < rows; ++row, in += width, out += width) {
    float top = in[0];
    for (int i = 1; i < width; ++i) top = fmaxf(top, in[i]);
    float sum = 0;
    for (int i = 0; i < width; ++i) sum += expf(in[i] - top);
    for (int i = 0; i < width; ++i) out[i] = expf(in[i] - top) / sum;
  }
}

constexpr int lanes = 32;

// One warp takes a row.
__global__ void softmax_kernel(float* out, const float* in, int rows, int width) {
  const long long row = 1LL * blockIdx.x * blockDim.y + threadIdx.y;
  if (row >= rows) return;
  in += row * width;
  out += row * width;
  const int lane = static_cast<int>(threadIdx.x);
  float top = -INFINITY;
  for (int i = lane; i < width; i += lanes) top = fmaxf(top, in[i]);
  for (int step = lanes / 2; step > 0; step /= 2) top = fmaxf(top, __shfl_xor_sync(~0U, top, step));
  float sum = 0;
  for (int i = lane; i < width; i += lanes) sum += expf(in[i] - top);
  for (int step = lanes / 2; step > 0; step /= 2) sum += __shfl_xor_sync(~0U, sum, step);
  for (int i = lane; i < width; i += lanes) out[i] = expf(in[i] - top) / sum;
}

void softmax(float* out, const float* in, int rows, int width, int warps) {
  softmax_kernel<<<(rows + warps - 1) / warps, dim3(lanes, warps)>>>(out, in, rows, width);
}
