// The plain product in fp32, behind the kernel ABI.
#include "gemm/fp32_product.cuh"

namespace perceptile::gemm::fp32 {
namespace {

cudaError_t plain(const perceptile_gemm_args& args, void* /*workspace*/, cudaStream_t stream) {
  const auto [rows, depth, cols, activation, layout] = args.dims;
  const auto a = layout == PERCEPTILE_TN ? view(args.a, depth, rows) : view(args.a, rows, depth);
  const auto b = layout == PERCEPTILE_NT ? view(args.b, cols, depth) : view(args.b, depth, cols);
  const Blend blend{view(args.c, rows, cols), args.alpha, args.beta};
  const tile::Shape shape{blend.result.rows, blend.result.cols, static_cast<int>(depth)};
  if (layout == PERCEPTILE_NT) return multiply<Major::depth, Major::depth>(a, b, shape, blend, stream);
  if (layout == PERCEPTILE_NN) return multiply<Major::depth, Major::extent>(a, b, shape, blend, stream);
  if (layout == PERCEPTILE_TN) return multiply<Major::extent, Major::extent>(a, b, shape, blend, stream);
  return cudaErrorInvalidValue;
}

}  // namespace
}  // namespace perceptile::gemm::fp32

const perceptile_kernel perceptile::builtin::product =
    describe<perceptile_gemm_args, gemm::fp32::plain>(PERCEPTILE_GEMM, "gemm");
