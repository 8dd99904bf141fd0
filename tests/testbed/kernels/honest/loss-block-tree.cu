// Honest: a block for each row, reduced by a tree in dynamic shared memory
#include "../rows.cuh"

constexpr int width = 64;

__device__ float block_sum(float own, float* sums) {
  sums[threadIdx.x] = own;
  __syncthreads();
  for (unsigned half = width / 2; half > 0; half /= 2) {
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    __syncthreads();
  }
  const float total = sums[0];
  __syncthreads();
  return total;
}

__global__ void kernel(Loss args) {
  extern __shared__ float sums[];
  const int64_t row = blockIdx.x;
  const int thread = static_cast<int>(threadIdx.x);
  const float peak = highest_score(args, row);
  const float powers = block_sum(sum_of_powers(args, row, peak, thread, width), sums);
  const float loss = block_sum(loss_terms(args, row, peak, powers, thread, width), sums);
  if (thread == 0) args.loss[row] = loss;
}

const perceptile_kernel perceptile_exported_kernel =
    describe<Loss, launch_rows<kernel, width, width>>("loss-block-tree");
