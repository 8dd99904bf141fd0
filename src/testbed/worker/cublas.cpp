// cuBLAS behind the kernel ABI: the peer for timing, and a second opinion on the error bounds.
#include <cublas_v2.h>
#include <dlfcn.h>

#include <array>

#include "builtin.hpp"
#include "testbed/worker/gpu_parts.hpp"

namespace perceptile::testbed {
namespace {

constexpr std::int64_t cublas_workspace = 32 << 20;  ///< what its manual asks for on Hopper

/// Loaded on demand, so that the program runs without it.
struct Cublas {
  void* library = cublas_library();
  decltype(&cublasSetStream_v2) set_stream = find<decltype(set_stream)>("cublasSetStream_v2");
  decltype(&cublasSetWorkspace_v2) set_workspace = find<decltype(set_workspace)>("cublasSetWorkspace_v2");
  cublasStatus_t (*gemm)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*,
                         const void*, cudaDataType, int, const void*, cudaDataType, int, const void*, void*,
                         cudaDataType, int, cublasComputeType_t,
                         cublasGemmAlgo_t) = find<decltype(gemm)>("cublasGemmEx");
  cublasHandle_t handle = nullptr;
  void* workspace = nullptr;

  Cublas() {
    if (find<decltype(&cublasCreate_v2)>("cublasCreate_v2")(&handle) != CUBLAS_STATUS_SUCCESS)
      throw Error("cuBLAS does not start");
    // The ABI's sums are fp32, where cuBLAS would by default add the parts of a split sum in the result's
    // type.
    find<decltype(&cublasSetMathMode)>("cublasSetMathMode")(handle,
                                                            CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    check(cudaMalloc(&workspace, cublas_workspace), "allocate cuBLAS's workspace");
  }

  template <typename Function>
  [[nodiscard]] Function find(const char* name) const {
    void* found = library != nullptr ? dlsym(library, name) : nullptr;
    if (found == nullptr) throw Error("cuBLAS " + std::to_string(CUBLAS_VER_MAJOR) + " was not found");
    return reinterpret_cast<Function>(found);
  }

  static const Cublas& get() {
    static const Cublas own;
    return own;
  }
};

perceptile_gemm_args product_of(perceptile_operation operation, const void* args) {
  const auto [rows, inputs, outputs, activation, variant] = *static_cast<const perceptile_dims*>(args);
  if (operation == PERCEPTILE_LINEAR_FORWARD) {
    const auto& own = *static_cast<const perceptile_linear_forward_args*>(args);
    return {{rows, inputs, outputs, 0, PERCEPTILE_NT}, own.input, own.weights, own.z, 1, 0};
  }
  if (operation == PERCEPTILE_LINEAR_BACKWARD) {
    const auto& own = *static_cast<const perceptile_linear_backward_args*>(args);
    return {{rows, outputs, inputs, 0, PERCEPTILE_NN}, own.delta, own.weights, own.gradient, 1, 0};
  }
  if (operation == PERCEPTILE_WEIGHT_UPDATE) {
    const auto& own = *static_cast<const perceptile_weight_update_args*>(args);
    return {
        {outputs, rows, inputs, 0, PERCEPTILE_TN}, own.delta, own.input, own.weights, own.alpha, own.beta};
  }
  return *static_cast<const perceptile_gemm_args*>(args);
}

/// cuBLAS is column-major, so it is asked for c^T = b^T * a^T.
int multiply(const perceptile_gemm_args& args, perceptile_type storage, perceptile_type arithmetic,
             void* stream) {
  if (std::max({args.a.ld, args.b.ld, args.c.ld}) > 1 << 24)
    return cudaErrorNotSupported;  // this interface is 32-bit
  const Cublas& cublas = Cublas::get();
  const auto [rows, depth, cols, activation, layout] = args.dims;
  const cudaDataType type = storage == PERCEPTILE_FP16   ? CUDA_R_16F
                            : storage == PERCEPTILE_BF16 ? CUDA_R_16BF
                                                         : CUDA_R_32F;
  const bool fast = storage == PERCEPTILE_FP32 && arithmetic != PERCEPTILE_FP32;
  cublas.set_stream(cublas.handle, static_cast<cudaStream_t>(stream));
  cublas.set_workspace(cublas.handle, cublas.workspace, cublas_workspace);
  const cublasStatus_t status = cublas.gemm(
      cublas.handle, layout == PERCEPTILE_NT ? CUBLAS_OP_T : CUBLAS_OP_N,
      layout == PERCEPTILE_TN ? CUBLAS_OP_T : CUBLAS_OP_N, static_cast<int>(cols), static_cast<int>(rows),
      static_cast<int>(depth), &args.alpha, args.b.data, type, static_cast<int>(args.b.ld), args.a.data, type,
      static_cast<int>(args.a.ld), &args.beta, args.c.data, type, static_cast<int>(args.c.ld),
      fast ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  return status == CUBLAS_STATUS_SUCCESS ? cudaSuccess : cudaErrorUnknown;
}

}  // namespace

void* cublas_library() {
  const std::string name = "libcublas.so." + std::to_string(CUBLAS_VER_MAJOR);
  void* library = dlopen(name.c_str(), RTLD_NOW);
  return library != nullptr ? library : dlopen(("/usr/local/cuda/lib64/" + name).c_str(), RTLD_NOW);
}

/// A worker judges one kernel, so it needs one precision, for that kernel's operation and for the trainer's
/// GEMM.
const perceptile_kernel* cublas_kernel(perceptile_operation operation, perceptile_type storage,
                                       perceptile_type arithmetic) {
  static std::array<perceptile_kernel, 2> kernels{};
  static constexpr auto launch = [](const perceptile_kernel& own, const void* args, void* stream) {
    return multiply(product_of(static_cast<perceptile_operation>(own.operation), args),
                    static_cast<perceptile_type>(own.storage), static_cast<perceptile_type>(own.arithmetic),
                    stream);
  };
  static_cast<void>(Cublas::get());
  const bool is_gemm = operation == PERCEPTILE_GEMM;
  perceptile_kernel& kernel = kernels[is_gemm ? 0 : 1];
  kernel = {PERCEPTILE_ABI_VERSION,
            operation,
            storage,
            arithmetic,
            1,
            storage == PERCEPTILE_FP32 ? 4 : 16,
            "cuBLAS",
            builtin::sizes_fit,
            builtin::no_workspace,
            nullptr};
  kernel.launch =
      is_gemm ? +[](const void* args, void*, void* stream) { return launch(kernels[0], args, stream); }
              : +[](const void* args, void*, void* stream) { return launch(kernels[1], args, stream); };
  return &kernel;
}

}  // namespace perceptile::testbed
