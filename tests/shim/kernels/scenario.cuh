// A scenario gets 1,024 floats that count from 0, 1,024 that are unwritten, and a stream. Its kernels judge
// their own results with assert.
#pragma once

#define SCENARIO(NAME) extern "C" int NAME(float* in, float* out, cudaStream_t stream)

/// A scenario of one launch. The kernel's body follows.
#define KERNEL(NAME, BLOCKS, THREADS)                             \
  __global__ void NAME##_kernel(float* in, float* out, int zero); \
  SCENARIO(NAME) {                                                \
    NAME##_kernel<<<BLOCKS, THREADS, 256, stream>>>(in, out, 0);  \
    return cudaGetLastError();                                    \
  }                                                               \
  __global__ void NAME##_kernel(float* in, float* out, int zero)

#define T static_cast<int>(threadIdx.x)
#define REQUIRE(CONDITION) \
  if (!(CONDITION)) return -__LINE__

constexpr unsigned full = 0xffffffff;
