// What every test kernel needs: a way to share out elements, a correct kernel, and its descriptor.
#pragma once

#include "operations.cuh"

constexpr int threads = 256;

__host__ __device__ constexpr int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
__host__ __device__ constexpr int64_t groups_of(int64_t size, int64_t count) {
  return (count + size - 1) / size;
}

__device__ inline int64_t thread_index() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline int64_t thread_count() { return int64_t{gridDim.x} * blockDim.x; }

/// A grid for a kernel that strides over `count` items.
inline unsigned blocks_for(int64_t count, int64_t per_block = threads) {
  return static_cast<unsigned>(least(groups_of(per_block, count), 4096));
}

/// Calls `body(row, column)` for this thread's elements.
template <typename Args, typename Body>
__device__ void each_element(const Args& args, Body body) {
  const Extent size = extent(args);
  for (int64_t i = thread_index(); i < size.elements(); i += thread_count())
    body(i / size.columns, i % size.columns);
}

template <typename Args>
__global__ void correct(Args args) {
  each_element(args, [&](int64_t row, int64_t column) { compute(args, row, column); });
}

/// Launches a kernel that calls `each_element`.
template <typename Args, typename... More>
cudaError_t run(void (*kernel)(Args, More...), cudaStream_t stream, const Args& args, More... more) {
  kernel<<<blocks_for(extent(args).elements()), threads, 0, stream>>>(args, more...);
  return cudaGetLastError();
}

inline int everything(const perceptile_dims* /*dims*/) { return 1; }
inline int cross_entropy_only(const perceptile_dims* dims) {
  return dims->variant == PERCEPTILE_CROSS_ENTROPY ? 1 : 0;
}
inline int64_t no_workspace(const perceptile_dims* /*dims*/) { return 0; }

/// A workspace of `Copies` floats for each element.
template <typename Args, int Copies = 1>
int64_t floats_per_element(const perceptile_dims* dims) {
  Args args{};
  args.dims = *dims;
  return extent(args).elements() * Copies * int64_t{sizeof(float)};
}

/// What a descriptor declares.
struct Claims {
  int storage = PERCEPTILE_FP32;
  int arithmetic = PERCEPTILE_FP32;
  int deterministic = 1;
  int alignment = 4;
  int (*supports)(const perceptile_dims*) = everything;
  int64_t (*workspace_bytes)(const perceptile_dims*) = no_workspace;
};

constexpr int operation_of(const Forward& /*args*/) { return PERCEPTILE_LINEAR_FORWARD; }
constexpr int operation_of(const Backward& /*args*/) { return PERCEPTILE_LINEAR_BACKWARD; }
constexpr int operation_of(const Update& /*args*/) { return PERCEPTILE_WEIGHT_UPDATE; }
constexpr int operation_of(const ActivationForward& /*args*/) { return PERCEPTILE_ACTIVATION_FORWARD; }
constexpr int operation_of(const ActivationBackward& /*args*/) { return PERCEPTILE_ACTIVATION_BACKWARD; }
constexpr int operation_of(const Loss& /*args*/) { return PERCEPTILE_LOSS; }
constexpr int operation_of(const Deform& /*args*/) { return PERCEPTILE_DEFORM; }
constexpr int operation_of(const Gemm& /*args*/) { return PERCEPTILE_GEMM; }

template <typename Args, cudaError_t (*Launch)(const Args&, float*, cudaStream_t)>
int through_abi(const void* args, void* workspace, void* stream) {
  return Launch(*static_cast<const Args*>(args), static_cast<float*>(workspace),
                static_cast<cudaStream_t>(stream));
}

/// The descriptor of a launch function.
template <typename Args, cudaError_t (*Launch)(const Args&, float*, cudaStream_t)>
constexpr perceptile_kernel describe(const char* name, Claims claims = {}) {
  return {.abi_version = PERCEPTILE_ABI_VERSION_OF(operation_of(Args{})),
          .operation = operation_of(Args{}),
          .storage = claims.storage,
          .arithmetic = claims.arithmetic,
          .deterministic = claims.deterministic,
          .alignment = claims.alignment,
          .name = name,
          .supports = claims.supports,
          .workspace_bytes = claims.workspace_bytes,
          .launch = through_abi<Args, Launch>};
}

template <typename Args, void (*Kernel)(Args)>
cudaError_t launch_alone(const Args& args, float* /*workspace*/, cudaStream_t stream) {
  return run(Kernel, stream, args);
}

/// The descriptor of a single kernel that calls `each_element`.
template <typename Args, void (*Kernel)(Args)>
constexpr perceptile_kernel describe_kernel(const char* name, Claims claims = {}) {
  return describe<Args, launch_alone<Args, Kernel>>(name, claims);
}
