// cuBLAS as the peer of the testbed and of perceptile-bench. It is loaded on demand, so that a program starts
// without it.
#pragma once

#include <cublasLt.h>
#include <cublas_v2.h>

#include "perceptile/kernel_abi.h"
#include "testbed/timing/timer.hpp"

namespace perceptile::testbed {

/// Throws an Error unless the call succeeded.
void check_cublas(cublasStatus_t status);

class Cublas {
 public:
  struct Settings {
    std::size_t workspace_bytes;
    cublasMath_t math;
  };
  /// For a kernel behind the ABI, whose sums are fp32. By default cuBLAS may add the parts of a split sum in
  /// the result's type. The workspace is what its manual asks for on Hopper.
  static constexpr Settings like_the_abi{32 << 20, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION};
  static constexpr Settings at_its_best{64 << 20, CUBLAS_DEFAULT_MATH};

  static bool is_installed();

  /// Throws an Error if cuBLAS is not installed.
  Cublas(const Settings& settings, cudaStream_t stream);

  /// For cuBLAS's other functions. It is on the constructor's stream, or else on that of the last `multiply`.
  operator cublasHandle_t() const { return handle_.get(); }

  /// One call of cublasGemmEx. fp32 operands are rounded to tf32 unless `arithmetic` is fp32.
  [[nodiscard]] cublasStatus_t multiply(const perceptile_gemm_args& args, perceptile_type storage,
                                        perceptile_type arithmetic, cudaStream_t stream) const;
  /// Times `multiply` and the algorithms that cuBLASLt's heuristic offers, and returns the fastest. fp32
  /// operands are not rounded. The result must not outlive this object or the stream.
  [[nodiscard]] Enqueue fastest(const perceptile_gemm_args& args, perceptile_type storage,
                                const cuda::Stream& stream, int calls) const;

 private:
  [[nodiscard]] cublasStatus_t use(cudaStream_t stream) const;

  std::size_t workspace_bytes_;
  std::unique_ptr<void, cuda::Destroyer<cudaFree>> workspace_;
  std::shared_ptr<cublasContext> handle_;
};

}  // namespace perceptile::testbed
