#include "testbed/timing/cublas.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace perceptile::testbed {
namespace {

/// Null if cuBLAS is not installed. Its handle also finds the functions of cuBLASLt, which it depends on.
void* library() {
  static void* const handle = [] {
    const std::string name = fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR);
    void* found = dlopen(name.c_str(), RTLD_NOW);
    return found != nullptr ? found : dlopen(("/usr/local/cuda/lib64/" + name).c_str(), RTLD_NOW);
  }();
  return handle;
}

template <typename Function>
Function* find(const char* name) {
  void* found = library() != nullptr ? dlsym(library(), name) : nullptr;
  if (found == nullptr) throw Error(fmt::format("cuBLAS {} was not found", CUBLAS_VER_MAJOR));
  return reinterpret_cast<Function*>(found);
}

/// A function of cuBLAS, which is looked up once: a timed call must not wait for `dlsym`.
#define PERCEPTILE_CUBLAS(function)                                 \
  [] {                                                              \
    static auto* const found = find<decltype(function)>(#function); \
    return found;                                                   \
  }()

/// The header overloads cublasGemmEx, so `decltype` cannot name it.
using GemmEx = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                              const void*, const void*, cudaDataType, int, const void*, cudaDataType, int,
                              const void*, void*, cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t);

/// cuBLAS is column-major, so it is asked for c^T = b^T * a^T, which is m x n.
struct TransposedProduct {
  TransposedProduct(const perceptile_dims& dims, perceptile_type storage)
      : m(static_cast<int>(dims.outputs)),
        n(static_cast<int>(dims.rows)),
        k(static_cast<int>(dims.inputs)),
        b_operation(dims.variant == PERCEPTILE_NT ? CUBLAS_OP_T : CUBLAS_OP_N),
        a_operation(dims.variant == PERCEPTILE_TN ? CUBLAS_OP_T : CUBLAS_OP_N),
        type(storage == PERCEPTILE_FP16   ? CUDA_R_16F
             : storage == PERCEPTILE_BF16 ? CUDA_R_16BF
                                          : CUDA_R_32F) {}

  int m, n, k;
  cublasOperation_t b_operation, a_operation;
  cudaDataType type;
};

/// Calls one of cuBLAS's Create functions, and gives the object an owner.
template <typename Object, typename... Parameters, typename... Arguments>
std::shared_ptr<Object> create(cublasStatus_t (*make)(Object**, Parameters...),
                               cublasStatus_t (*destroy)(Object*), Arguments... arguments) {
  Object* object = nullptr;
  check_cublas(make(&object, arguments...));
  return {object, destroy};
}

auto layout_of(cudaDataType type, cublasOperation_t operation, int rows, int cols, std::int64_t ld) {
  if (operation == CUBLAS_OP_T) std::swap(rows, cols);
  return create(PERCEPTILE_CUBLAS(cublasLtMatrixLayoutCreate), PERCEPTILE_CUBLAS(cublasLtMatrixLayoutDestroy),
                type, rows, cols, ld);
}

}  // namespace

void check_cublas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw Error(fmt::format("cuBLAS failed: {}", PERCEPTILE_CUBLAS(cublasGetStatusString)(status)));
}

bool Cublas::is_installed() { return library() != nullptr; }

Cublas::Cublas(const Settings& settings, cudaStream_t stream)
    : workspace_bytes_(settings.workspace_bytes),
      handle_(create(PERCEPTILE_CUBLAS(cublasCreate_v2), PERCEPTILE_CUBLAS(cublasDestroy_v2))) {
  check_cublas(PERCEPTILE_CUBLAS(cublasSetMathMode)(*this, settings.math));
  void* workspace = nullptr;
  check(cudaMalloc(&workspace, workspace_bytes_), "allocate cuBLAS's workspace");
  workspace_.reset(workspace);
  check_cublas(use(stream));
}

cublasStatus_t Cublas::use(cudaStream_t stream) const {
  const cublasStatus_t status = PERCEPTILE_CUBLAS(cublasSetStream_v2)(*this, stream);
  if (status != CUBLAS_STATUS_SUCCESS) return status;
  // Setting the stream has put the default workspace back.
  return PERCEPTILE_CUBLAS(cublasSetWorkspace_v2)(*this, workspace_.get(), workspace_bytes_);
}

cublasStatus_t Cublas::multiply(const perceptile_gemm_args& args, perceptile_type storage,
                                perceptile_type arithmetic, cudaStream_t stream) const {
  static auto* const gemm = find<GemmEx>("cublasGemmEx");
  if (const cublasStatus_t status = use(stream); status != CUBLAS_STATUS_SUCCESS) return status;
  const TransposedProduct product(args.dims, storage);
  const bool uses_tf32 = storage == PERCEPTILE_FP32 && arithmetic != PERCEPTILE_FP32;
  return gemm(*this, product.b_operation, product.a_operation, product.m, product.n, product.k, &args.alpha,
              args.b.data, product.type, static_cast<int>(args.b.ld), args.a.data, product.type,
              static_cast<int>(args.a.ld), &args.beta, args.c.data, product.type, static_cast<int>(args.c.ld),
              uses_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

Enqueue Cublas::fastest(const perceptile_gemm_args& args, perceptile_type storage, const cuda::Stream& stream,
                        int calls) const {
  cudaStream_t queue = stream;
  std::vector<Enqueue> contenders{[=, this] { check_cublas(multiply(args, storage, storage, queue)); }};

  const auto lt = create(PERCEPTILE_CUBLAS(cublasLtCreate), PERCEPTILE_CUBLAS(cublasLtDestroy));
  const TransposedProduct product(args.dims, storage);
  const auto matmul = create(PERCEPTILE_CUBLAS(cublasLtMatmulDescCreate),
                             PERCEPTILE_CUBLAS(cublasLtMatmulDescDestroy), CUBLAS_COMPUTE_32F, CUDA_R_32F);
  const auto set = PERCEPTILE_CUBLAS(cublasLtMatmulDescSetAttribute);
  check_cublas(
      set(matmul.get(), CUBLASLT_MATMUL_DESC_TRANSA, &product.b_operation, sizeof product.b_operation));
  check_cublas(
      set(matmul.get(), CUBLASLT_MATMUL_DESC_TRANSB, &product.a_operation, sizeof product.a_operation));
  const auto b = layout_of(product.type, product.b_operation, product.m, product.k, args.b.ld);
  const auto a = layout_of(product.type, product.a_operation, product.k, product.n, args.a.ld);
  const auto c = layout_of(product.type, CUBLAS_OP_N, product.m, product.n, args.c.ld);
  const auto preference = create(PERCEPTILE_CUBLAS(cublasLtMatmulPreferenceCreate),
                                 PERCEPTILE_CUBLAS(cublasLtMatmulPreferenceDestroy));
  check_cublas(PERCEPTILE_CUBLAS(cublasLtMatmulPreferenceSetAttribute)(
      preference.get(), CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_bytes_,
      sizeof workspace_bytes_));
  std::array<cublasLtMatmulHeuristicResult_t, 8> offers{};
  int offered = 0;
  check_cublas(PERCEPTILE_CUBLAS(cublasLtMatmulAlgoGetHeuristic)(lt.get(), matmul.get(), b.get(), a.get(),
                                                                 c.get(), c.get(), preference.get(),
                                                                 offers.size(), offers.data(), &offered));
  const auto run = PERCEPTILE_CUBLAS(cublasLtMatmul);
  for (int i = 0; i < offered; ++i) {
    contenders.emplace_back([=, this, algorithm = offers[i].algo] {
      check_cublas(run(lt.get(), matmul.get(), &args.alpha, args.b.data, b.get(), args.a.data, a.get(),
                       &args.beta, args.c.data, c.get(), args.c.data, c.get(), &algorithm, workspace_.get(),
                       workspace_bytes_, queue));
    });
  }
  const std::vector<Summary> times = time_in_turns(stream, contenders, calls, 3);
  return contenders[std::ranges::min_element(times, {}, &Summary::median) - times.begin()];
}

}  // namespace perceptile::testbed
