// cuBLAS and cuBLASLt, at their best.
#pragma once

#include <cublasLt.h>
#include <cublas_v2.h>

#include "gemm/plan.hpp"
#include "race.hpp"

namespace perceptile::bench {

void check(cublasStatus_t status);

/// Row-major operands as they are stored, all of one type. Sums are fp32, and fp32 operands are not rounded.
struct BlasProduct {
  cudaDataType type;
  gemm::Layout layout;
  tile::Shape shape;
  const void* a;
  std::int64_t a_pitch;
  const void* b;
  std::int64_t b_pitch;
  void* c;
  std::int64_t c_pitch;
};

class Blas {
 public:
  explicit Blas(const cuda::Stream& stream);
  operator cublasHandle_t() const { return handle_.get(); }

  /// Races cublasGemmEx and the algorithms that cuBLASLt's heuristic offers, and returns the winner.
  [[nodiscard]] Enqueue fastest(const BlasProduct& product, int calls) const;

 private:
  const cuda::Stream& stream_;
  cuda::Buffer<std::byte> workspace_;
  std::unique_ptr<cublasContext, cuda::Destroyer<cublasDestroy_v2>> handle_;
  std::unique_ptr<cublasLtContext, cuda::Destroyer<cublasLtDestroy>> light_;
};

}  // namespace perceptile::bench
