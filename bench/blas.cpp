#include "blas.hpp"

#include <algorithm>
#include <array>

namespace perceptile::bench {
namespace {

constexpr float one = 1;
constexpr float zero = 0;

std::shared_ptr<cublasLtMatrixLayoutOpaque_t> layout_of(cudaDataType type, int rows, int cols,
                                                        std::int64_t pitch) {
  cublasLtMatrixLayout_t layout = nullptr;
  check(cublasLtMatrixLayoutCreate(&layout, type, rows, cols, pitch));
  return {layout, cublasLtMatrixLayoutDestroy};
}

}  // namespace

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw Error(std::string("cuBLAS failed: ") + cublasGetStatusString(status));
}

Blas::Blas(const cuda::Stream& stream) : stream_(stream), workspace_(std::size_t{64} << 20U, stream) {
  cublasHandle_t handle = nullptr;
  check(cublasCreate(&handle));
  handle_.reset(handle);
  check(cublasSetStream(handle, stream));
  check(cublasSetWorkspace(handle, workspace_.data(), workspace_.size()));
  cublasLtHandle_t light = nullptr;
  check(cublasLtCreate(&light));
  light_.reset(light);
}

// cuBLAS is column-major, so it is asked for the transposed product, b before a.
Enqueue Blas::fastest(const BlasProduct& p, int calls) const {
  const int m = p.shape.cols;
  const int n = p.shape.rows;
  const int k = p.shape.depth;
  const cublasOperation_t turn_b = p.layout == gemm::Layout::nt ? CUBLAS_OP_T : CUBLAS_OP_N;
  const cublasOperation_t turn_a = p.layout == gemm::Layout::tn ? CUBLAS_OP_T : CUBLAS_OP_N;
  std::vector<Enqueue> entrants{[=, this] {
    check(cublasGemmEx_64(*this, turn_b, turn_a, m, n, k, &one, p.b, p.type, p.b_pitch, p.a, p.type,
                          p.a_pitch, &zero, p.c, p.type, p.c_pitch, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  }};

  cublasLtMatmulDesc_t made = nullptr;
  check(cublasLtMatmulDescCreate(&made, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  const std::shared_ptr<cublasLtMatmulDescOpaque_t> operation(made, cublasLtMatmulDescDestroy);
  check(cublasLtMatmulDescSetAttribute(made, CUBLASLT_MATMUL_DESC_TRANSA, &turn_b, sizeof turn_b));
  check(cublasLtMatmulDescSetAttribute(made, CUBLASLT_MATMUL_DESC_TRANSB, &turn_a, sizeof turn_a));
  const auto b =
      turn_b == CUBLAS_OP_T ? layout_of(p.type, k, m, p.b_pitch) : layout_of(p.type, m, k, p.b_pitch);
  const auto a =
      turn_a == CUBLAS_OP_T ? layout_of(p.type, n, k, p.a_pitch) : layout_of(p.type, k, n, p.a_pitch);
  const auto c = layout_of(p.type, m, n, p.c_pitch);
  cublasLtMatmulPreferenceOpaque_t preference{};
  const std::size_t bytes = workspace_.size();
  check(cublasLtMatmulPreferenceInit(&preference));
  check(cublasLtMatmulPreferenceSetAttribute(&preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &bytes,
                                             sizeof bytes));
  std::array<cublasLtMatmulHeuristicResult_t, 8> offers{};
  int offered = 0;
  check(cublasLtMatmulAlgoGetHeuristic(light_.get(), made, b.get(), a.get(), c.get(), c.get(), &preference,
                                       offers.size(), offers.data(), &offered));
  for (int i = 0; i < offered; ++i) {
    entrants.emplace_back([=, this, algorithm = offers[i].algo] {
      check(cublasLtMatmul(light_.get(), operation.get(), &one, p.b, b.get(), p.a, a.get(), &zero, p.c,
                           c.get(), p.c, c.get(), &algorithm, workspace_.data(), bytes, stream_));
    });
  }
  const std::vector<Timing> timings = race(stream_, entrants, calls, 3);
  return entrants[std::ranges::min_element(timings, {}, &Timing::median) - timings.begin()];
}

}  // namespace perceptile::bench
