// Correct CUDA: neither build may report anything.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_bf16.h>
#include <cuda_pipeline.h>

#include <algorithm>

#include "scenario.cuh"

namespace cg = cooperative_groups;

namespace forms {

template <typename Number, int Step = 1>
__global__ void add(Number* data, int times = 1) {
  data[threadIdx.x] += Step * times;
}

struct Pair {
  int first, second;
};

static __global__ void __launch_bounds__(64) add_first(float* data, Pair pair, const float* none) {
  assert(none == nullptr);
  data[threadIdx.x] += pair.first;
  pair.first = -1;  // in this thread's own copy
}

__global__ void expect(const float* data, float added) { assert(data[threadIdx.x] == threadIdx.x + added); }

}  // namespace forms

SCENARIO(launch_forms) {
  int evaluated = 0;
  dim3 blockDim(64);
  forms::add<<<1, blockDim, 0, stream>>>(in, ++evaluated);
  REQUIRE(evaluated == 1);
  ::forms::add<float, 2><<<1, 64, 0, stream>>>(in);
  forms::add_first<<<1, 64, sizeof(std::pair<int, std::pair<int, int>>), stream>>>(in, {3, 0}, NULL);
  void (*table[])(float*, int) = {forms::add<float, 4>};
  table[0]<<<1, 64, 0, stream>>>(in, 1);
  (*table)<<<1, 64, 0, stream>>>(in, 1);
  void* arguments[] = {&in, &evaluated};
  const void* untyped = (const void*)forms::add<float, 5>;
  cudaLaunchKernel(untyped, 1, 64, arguments, 0, stream);
  cudaLaunchKernel(reinterpret_cast<void*>(table[0]), 1, 64, arguments, 0, stream);
  const cudaLaunchConfig_t config{1, 64, 0, stream};
  cudaLaunchKernelEx(&config, forms::add<float, 6>, in, 1L);
  forms::expect<<<1, 64, 0, stream>>>(in, 29);
  return cudaGetLastError();
}

__global__ void __launch_bounds__(512) fill_dynamic(int last) {
  __shared__ int fixed[256];
  extern __shared__ char bytes[];
  bytes[last] = fixed[0] = 1;
}

SCENARIO(launch_limits) {
  const auto error = [&](dim3 grid, dim3 block, int bytes) {
    fill_dynamic<<<grid, block, bytes, stream>>>(bytes - 1);
    return cudaGetLastError();
  };
  REQUIRE(error(0, 1, 1) == cudaErrorInvalidConfiguration);
  REQUIRE(error({1, 65536}, 1, 1) == cudaErrorInvalidConfiguration);
  REQUIRE(error(1, {33, 32}, 1) == cudaErrorInvalidConfiguration);
  REQUIRE(error(1, 513, 1) == cudaErrorInvalidValue);
  REQUIRE(error(1, 1, 47 * 1024 + 1) == cudaErrorInvalidValue);
  REQUIRE(error(1, 1, 47 * 1024) == cudaSuccess);
  REQUIRE(error(1, 1, 100000) == cudaErrorInvalidValue);
  cudaFuncSetAttribute(fill_dynamic, cudaFuncAttributeMaxDynamicSharedMemorySize, 100000);
  REQUIRE(error(1, 1, 100000) == cudaSuccess);
  int blocks = 0;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, fill_dynamic, 256, 100000);
  REQUIRE(blocks == 2);
  return 0;
}

SCENARIO(copies) {
  cudaMemsetAsync(out, 0, 4, stream);
  cudaMemcpy2DAsync(out + 1, 4, in + 1, 4, 4, 63, cudaMemcpyDeviceToDevice, stream);
  forms::expect<<<1, 64, 0, stream>>>(out, 0);
  return cudaGetLastError();
}

__constant__ float factors[2] = {2, 3};
__shared__ int at_file_scope;

KERNEL(shared_forms, 3, dim3(8, 4, 2)) {
  static __shared__ __align__(16) float a[64], b[2][64];
  alignas(8) volatile __shared__ struct {
    int x;
  } one;
  __shared__ std::pair<int, int> pairs[2];
  extern __shared__ __half halves[];
  const int rank = cg::this_thread_block().thread_rank();
  [=] { a[rank] = b[1][rank] = factors[1] * rank; }();
  halves[rank] = rank;
  if (rank == 0) one.x = pairs[1].second = at_file_scope = blockIdx.x;
  assert(__syncthreads_count(rank < 5) == 5 && __syncthreads_or(rank == 9) && !__syncthreads_and(rank));
  assert(a[63 - rank] + b[1][rank] == 189 && __half2float(halves[rank ^ 1]) == (rank ^ 1));
  assert(one.x + pairs[1].second + at_file_scope == 3 * blockIdx.x && sizeof b == 512);
}

KERNEL(warp_functions, 2, 64) {
  const int lane = T % 32;
  assert(__shfl_sync(full, T, 3, 8) == T / 8 * 8 + 3);
  assert(__shfl_up_sync(full, 1.0 * T, 2, 16) == (T % 16 < 2 ? T : T - 2));
  assert(__shfl_down_sync(full, T, 5) == (lane < 27 ? T + 5 : T));
  assert(__shfl_xor_sync(full, T, 8, 8) == (T & ~8));
  assert(__ballot_sync(full, lane % 2) == 0xaaaaaaaa && __any_sync(full, lane == 7) &&
         !__all_sync(full, lane));
  assert(__match_any_sync(full, lane / 4) == 0xfU << (lane & ~3));
  assert(__reduce_min_sync(full, 5 - lane) == -26 && __reduce_max_sync(full, 0U - lane) == full);
  assert(__reduce_add_sync(lane < 4 ? 0xf : ~0xf, lane) == (lane < 4 ? 6 : 490));
  if (lane % 4 == 0) assert(__activemask() == 0x11111111);
  const auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  assert(cg::reduce(tile, T, cg::greater<int>()) == (T | 7) && tile.meta_group_rank() == T / 8);
  assert(cg::exclusive_scan(tile, 2) == T % 8 * 2 && tile.ballot(T % 8 == 1) == 2);
  if (lane >= 20) return;
  assert(__ballot_sync(full, 1) == 0xfffff);
  __syncthreads();
}

KERNEL(warp_ordered, 1, 64) {
  __shared__ float values[64];
  values[T] = T;
  __syncwarp();
  const float other = values[T ^ 1];
  if (T % 32 >= 8) return;
  __syncwarp(3U << (T & 6));
  values[T] = other;
  __shfl_sync(0xff, 0, 0);
  assert(values[T ^ 7] == (T ^ 6));
}

KERNEL(same_value, 4, 64) {
  __shared__ int flag;
  flag = 7;
  __threadfence_block();
  out[0] = *static_cast<volatile int*>(&flag);
}

__device__ unsigned finished_blocks;

KERNEL(last_block, 8, 64) {
  __shared__ bool last;
  out[blockIdx.x * 64 + T] = blockIdx.x;
  __threadfence();
  __syncthreads();
  auto* counter = reinterpret_cast<unsigned*>(in);
  if (T == 0) last = atomicAdd(counter, 1) == gridDim.x - 1;
  if (T == 0) atomicInc(&finished_blocks, 100);
  __syncthreads();
  if (!last) return;
  float sum = 0;
  for (int block = 0; block < 8; ++block) sum += out[block * 64 + 63 - T];
  assert(sum == 28 && finished_blocks == 8);
  if (T == 0) *counter = 0;
}

KERNEL(atomics, 2, 96) {
  __shared__ int count, highest, go;
  __shared__ float sum;
  if (T == 0) sum = count = highest = go = 0;
  __syncthreads();
  if (T == 40 * blockIdx.x) atomicExch(&go, 1);
  while (atomicOr(&go, 0) == 0) {
  }
  atomicSub(&count, 2);
  atomicAdd(&sum, 0.5);
  for (int old = highest; old < T;) old = atomicCAS(&highest, old, T);
  __syncthreads();
  assert(count == -192 && sum == 48 && highest == 95);
}

KERNEL(vectors, 1, 32) {
  __shared__ float4 staged[32];
  __pipeline_memcpy_async(staged + T, in + 4 * T, 16);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __stcs(reinterpret_cast<float4*>(out) + T, staged[T]);
  assert(__ldg(reinterpret_cast<const float2*>(out + 4 * T) + 1).y == 4 * T + 3);
}

KERNEL(arithmetic, 1, 1) {
  const float one = in[1];
  const float next = 1 + 0x1p-23F;
  assert(__fadd_ru(one, 0x1p-30F) == next && __fadd_rd(-one, -0x1p-30F) == -next);
  assert(__fmaf_rz(one, one, -0x1p-30F) == 1 - 0x1p-24F && __double2float_ru(one + 1e-12) == next);
  assert(__fadd_rn(__fmul_rn(one * next, next), -1 - 0x1p-22F) == 0);
  assert(__float2int_rn(2.5F * one) == 2 && __float2uint_rd(-one) == 0 && __float2int_rz(1e20F) == INT_MAX);
  assert(__int2float_rz(0x1ffffff + zero) == 0x1fffffe && __float_as_uint(__expf(zero)) == 0x3f800000);
  assert(min(-1, 2U) == 2 && max(NAN, one) == 1 && min(3L, 4L) == 3 && rsqrtf(4 * one) == 0.5F);
  assert(__popc(0xf1) == 5 && __clz(zero) == 32 && __brev(1) == 1U << 31 && __umulhi(full, 4) == 3);
  using namespace std;
  assert(max(1, 2) == 2 && min(1.0F, 2.0) == 1);
}

KERNEL(narrow_formats, 256, 256) {
  const unsigned short bits = blockIdx.x * 256 + T;
  const half h = __ushort_as_half(bits);
  const nv_bfloat16 b = __ushort_as_bfloat16(bits);
  assert(__hisnan(h) ? (bits & 0x7fff) > 0x7c00 : __half_as_ushort(__float2half(h)) == bits);
  assert(__hisnan(b) ? (bits & 0x7fff) > 0x7f80 : __bfloat16_as_ushort(__float2bfloat16(b)) == bits);
  if (bits < 0x7bff) {
    const float tie = (__half2float(h) + __half2float(__ushort_as_half(bits + 1))) / 2;
    assert(__half_as_ushort(tie) == bits + bits % 2 && __half_as_ushort(__float2half_ru(tie)) == bits + 1);
    assert(__half_as_ushort(__float2half_ru(-tie)) == (0x8000 | bits));
  }
  if (bits != 0) return;
  assert(__half_as_ushort(1) == 0x3c00 && __half2float(__ushort_as_half(1)) == 0x1p-24F);
  assert(__hisinf(__float2half(65520)) && __half2float(__float2half_rz(1e9F)) == 65504);
  assert(__bfloat162float(nv_bfloat16(256) + nv_bfloat16(1)) == 256);
  const half2 pair = __floats2half2_rn(2, 3);
  const float2 result = __half22float2(__hfma2(pair, pair, -pair) + __float2half2_rn(1));
  assert(result.x == 3 && result.y == 7 && __hgt(pair.y, pair.x) && hsqrt(pair.x * pair.x) == pair.x);
}
