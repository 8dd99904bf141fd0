// The kernels that are part of this program: the built-in ones, and cuBLAS behind the kernel ABI, which is
// the peer for timing and a second opinion on the error bounds.
#include <array>
#include <sstream>

#include "builtin.hpp"
#include "engine/cuda/gpu_machine.hpp"
#include "testbed/operation/operation.hpp"
#include "testbed/timing/cublas.hpp"
#include "testbed/worker/gpu_parts.hpp"
#include "testbed/worker/messages.hpp"

namespace perceptile::testbed {
namespace {

/// It is never destroyed, since a kernel may have left the device unfit for that.
const Cublas& cublas() {
  static const Cublas* const instance = new Cublas(Cublas::like_the_abi, nullptr);
  return *instance;
}

perceptile_gemm_args product_of(perceptile_operation operation, const void* args) {
  const auto [rows, inputs, outputs, activation, variant] = *static_cast<const perceptile_dims*>(args);
  if (operation == PERCEPTILE_LINEAR_FORWARD) {
    const auto& forward = *static_cast<const perceptile_linear_forward_args*>(args);
    return {{rows, inputs, outputs, 0, PERCEPTILE_NT}, forward.input, forward.weights, forward.z, 1, 0};
  }
  if (operation == PERCEPTILE_LINEAR_BACKWARD) {
    const auto& backward = *static_cast<const perceptile_linear_backward_args*>(args);
    return {
        {rows, outputs, inputs, 0, PERCEPTILE_NN}, backward.delta, backward.weights, backward.gradient, 1, 0};
  }
  if (operation == PERCEPTILE_WEIGHT_UPDATE) {
    const auto& update = *static_cast<const perceptile_weight_update_args*>(args);
    return {{outputs, rows, inputs, 0, PERCEPTILE_TN},
            update.delta,
            update.input,
            update.weights,
            update.alpha,
            update.beta};
  }
  return *static_cast<const perceptile_gemm_args*>(args);
}

int launch_cublas(const perceptile_kernel& kernel, const void* args, void* stream) {
  const perceptile_gemm_args product = product_of(static_cast<perceptile_operation>(kernel.operation), args);
  if (std::max({product.a.ld, product.b.ld, product.c.ld}) > 1 << 24)
    return cudaErrorNotSupported;  // cublasGemmEx indexes in 32 bits
  const cublasStatus_t status =
      cublas().multiply(product, static_cast<perceptile_type>(kernel.storage),
                        static_cast<perceptile_type>(kernel.arithmetic), static_cast<cudaStream_t>(stream));
  return status == CUBLAS_STATUS_SUCCESS ? cudaSuccess : cudaErrorUnknown;
}

/// A bare product, without a layer's bias and activation. A worker tests one kernel, so it needs two of
/// these: for that kernel's operation, and for the trainer's GEMM.
const perceptile_kernel* cublas_kernel(int operation, int storage, int arithmetic) {
  static std::array<perceptile_kernel, 2> kernels{};
  static_cast<void>(cublas());
  const bool is_gemm = operation == PERCEPTILE_GEMM;
  perceptile_kernel& kernel = kernels[is_gemm ? 0 : 1];
  kernel.abi_version = PERCEPTILE_ABI_VERSION;
  kernel.operation = operation;
  kernel.storage = storage;
  kernel.arithmetic = arithmetic;
  kernel.deterministic = 1;
  kernel.alignment = storage == PERCEPTILE_FP32 ? 4 : 16;
  kernel.name = "cuBLAS";
  kernel.supports = builtin::sizes_fit;
  kernel.workspace_bytes = builtin::no_workspace;
  kernel.launch =
      is_gemm
          ? +[](const void* args, void*, void* stream) { return launch_cublas(kernels[0], args, stream); }
          : +[](const void* args, void*, void* stream) { return launch_cublas(kernels[1], args, stream); };
  return &kernel;
}

}  // namespace

const perceptile_kernel* linked_kernel(const std::string& source) {
  if (const auto [operation, found] = find_builtin(source); found != nullptr) {
    if (found->storage == Type::fp32) return cuda::GpuMachine(nullptr).builtin().at(operation->id);
    return found->storage == Type::fp16 ? &builtin::product_fp16 : &builtin::product_bf16;
  }
  if (!source.starts_with(Load::cublas_prefix)) return nullptr;
  int operation = 0;
  int storage = 0;
  int arithmetic = 0;
  std::istringstream(source.substr(Load::cublas_prefix.size())) >> operation >> storage >> arithmetic;
  return cublas_kernel(operation, storage, arithmetic);
}

}  // namespace perceptile::testbed
