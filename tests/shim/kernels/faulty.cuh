// One mistake each.
#include "scenario.cuh"

KERNEL(failed_assert, 1, 64) { assert(T != 37); }

KERNEL(skipped_barrier, 1, 64) {
  if (T < 32) __syncthreads();
}

KERNEL(two_barriers, 1, 64) {
  if (T < 32) {
    __syncthreads();
  } else {
    __syncthreads();
  }
}

KERNEL(mask_too_wide, 1, 32) {
  if (T < 16) __syncwarp();
  __syncthreads();
}

KERNEL(mask_too_narrow, 1, 32) { __shfl_sync(0xffff, T, 0); }

KERNEL(endless_spin, 1, 1) {
  while (atomicAdd(in, 0) == 0) {
  }
}

SCENARIO(default_stream) {
  failed_assert_kernel<<<1, 1>>>(in, out, 0);
  return cudaMemsetAsync(out, 0, 4, stream);
}

KERNEL(global_overrun, 1, 64) { out[961 + T] = 0; }

KERNEL(far_overrun, 1, 1) { out[0] = in[1L << 33]; }

KERNEL(shared_overrun, 1, 64) {
  __shared__ float tile[63];
  tile[T] = 0;
}

KERNEL(dynamic_overrun, 1, 65) {
  extern __shared__ float tile[];
  tile[T] = 0;
}

KERNEL(local_overrun, 1, 5) {
  float own[4] = {in[0], in[1], in[2], in[3]};
  out[T] = own[T];
}

KERNEL(copy_overrun, 1, 1) { memcpy(out + 1, in, 4096 + zero); }

SCENARIO(fill_overrun) { return cudaMemsetAsync(out + 1, 0, 4096, stream); }

KERNEL(misaligned, 1, 1) { out[0] = reinterpret_cast<float4*>(in + 1)->x; }

SCENARIO(host_reads_device) { return in[3] == 3 ? cudaGetLastError() : 0; }

KERNEL(missing_barrier, 1, 64) {
  __shared__ float tile[64];
  tile[T] = T;
  __syncthreads();
  out[T] = tile[63 - T];
  tile[T] = -1;
}

KERNEL(missing_syncwarp, 1, 32) {
  __shared__ float tile[32];
  tile[T] = T;
  __syncwarp(T < 16 ? 0xffff : 0xffff0000);
  if (T >= 16) out[T] = tile[T - 16];
}

KERNEL(lost_update, 1, 2) { *in += 1; }

KERNEL(blocks_collide, 2, 1) { out[0] = blockIdx.x; }

__device__ int bins[4];

KERNEL(variable_race, 1, 8) { ++bins[T % 4]; }

KERNEL(atomic_and_plain, 1, 64) {
  atomicAdd(in, 1);
  if (T == 63) out[0] = in[0];
}

KERNEL(last_block_without_fence, 4, 1) {
  out[blockIdx.x] = 1;
  if (atomicAdd(in, 1) == 3) out[4] = out[0] + out[1];
}

KERNEL(unwritten_global, 1, 1) { atomicAdd(out, 1); }

/// The plain build must show a NaN where the block before left a number.
KERNEL(unwritten_shared, 2, 1) {
  __shared__ float total;
  assert(isnan(total));
  total = 1;
}

__global__ void sum_atomically(float* total) { atomicAdd(total, 1.0F / (1 + T + 64 * blockIdx.x)); }

/// For the plain build, in which the host can read the results.
SCENARIO(order_varies) {
  cudaMemsetAsync(out, 0, 16, stream);
  for (int i = 0; i < 4; ++i) sum_atomically<<<16, 64, 0, stream>>>(out + i);
  REQUIRE(out[0] != out[1] || out[0] != out[2] || out[0] != out[3]);
  return 0;
}
