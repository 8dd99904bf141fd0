// A file as people publish them: bf16, a header that it does not use, a name that C++20 has taken, and a
// main.
#include <cublas_v2.h>
#include <cuda_bf16.h>

#include <cassert>
#include <cmath>

using Stored = __nv_bfloat16;
cublasHandle_t handle;

#if __cplusplus < 202002L
__device__ float lerp(float from, float to, float share) { return from + share * (to - from); }
#endif

void softmax_cpu(float* out, const float* in, int rows, int columns) {
  for (int row = 0; row < rows; ++row, in += columns, out += columns) {
    float most = in[0];
    float sum = 0;
    for (int i = 0; i < columns; ++i) most = fmaxf(most, in[i]);
    for (int i = 0; i < columns; ++i) sum += out[i] = expf(in[i] - most);
    for (int i = 0; i < columns; ++i) out[i] /= sum;
  }
}

template <bool IsSum>
__device__ float across_block(float value) {
  __shared__ float parts[1024];
  parts[threadIdx.x] = value;
  __syncthreads();
  value = parts[0];
  for (unsigned i = 1; i < blockDim.x; ++i) value = IsSum ? value + parts[i] : fmaxf(value, parts[i]);
  __syncthreads();  // before it is used again
  return value;
}

/// Rows of up to `Cached` elements are read only once.
template <int Cached>
__global__ void softmax_rows(Stored* out, const Stored* in, int columns) {
  __shared__ float cache[Cached > 0 ? Cached : 1];
  in += size_t{blockIdx.x} * columns;
  out += size_t{blockIdx.x} * columns;
  const int first = static_cast<int>(threadIdx.x);
  const int step = static_cast<int>(blockDim.x);
  const auto at = [&](int i) { return Cached > 0 ? cache[i] : __bfloat162float(in[i]); };
  for (int i = first; i < columns && i < Cached; i += step) cache[i] = __bfloat162float(in[i]);
  float top = -INFINITY;
  for (int i = first; i < columns; i += step) top = fmaxf(top, at(i));
  top = -across_block<false>(-across_block<false>(top));
  float total = 0;
  for (int i = first; i < columns; i += step) total += __expf(at(i) - top);
  total = across_block<true>(total);
  for (int i = first; i < columns; i += step) out[i] = __float2bfloat16(__expf(at(i) - top) / total);
}

void softmax(Stored* out, const Stored* in, int rows, int columns, int block_size) {
  const auto kernel_for_cache = [&] { softmax_rows<1500><<<rows, block_size>>>(out, in, columns); };
  const auto kernel_for_any = [&] { softmax_rows<0><<<rows, block_size>>>(out, in, columns); };
  columns <= 1500 ? kernel_for_cache() : kernel_for_any();
}

int main() { return cublasCreate(&handle); }
