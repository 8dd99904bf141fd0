// The Hopper GEMM with its plan as constants, so that a search can take the cost model's place:
//
//   perceptile-testbed optimize gemm --from examples/tunable_gemm.cu --shape 1024x4096x2048
//
// The settings below are poor on purpose. The baseline is the same kernel with the cost model's plan.
#include "builtin.hpp"
#include "gemm/multiply.cuh"
#include "gemm/plan.cpp"  // NOLINT(bugprone-suspicious-include): an outside kernel is one unit

namespace {

using namespace perceptile;
using Epilogue = gemm::Store<__nv_bfloat16, gemm::Layout::nt>;

constexpr int rows = 64;  // tune: 64 128
constexpr int cols = 32;  // tune: 32 64 96 128 160 192 224 256
constexpr int pair = 1;   // tune: 1 2
constexpr int split = 1;  // tune: 1 2 4 8
static_assert(cols <= 2 * rows && (split == 1 || (pair == 1 && rows * cols <= 128 * 64)),
              "that is not among gemm::candidates");

int attribute(cudaDeviceAttr which) {
  int device = 0;
  int value = 0;
  return cudaGetDevice(&device) == cudaSuccess && cudaDeviceGetAttribute(&value, which, device) == cudaSuccess
             ? value
             : 0;
}

int supports(const perceptile_dims* dims) {
  const bool is_hopper = attribute(cudaDevAttrComputeCapabilityMajor) == 9;
  return is_hopper && dims->variant == PERCEPTILE_NT && dims->inputs > 0 ? builtin::sizes_fit(dims) : 0;
}

cudaError_t multiply(const perceptile_gemm_args& args, void* /*workspace*/, cudaStream_t stream) {
  static const int multiprocessors = attribute(cudaDevAttrMultiProcessorCount);
  static const gemm::Card card{.multiprocessors = multiprocessors,
                               .shared_bytes = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin),
                               .path = gemm::Path::wgmma,
                               .clusters = {multiprocessors, multiprocessors / 2}};
  const auto view = [&](perceptile_input matrix, std::int64_t height) {
    return tile::Global<const __nv_bfloat16>{static_cast<const __nv_bfloat16*>(matrix.data),
                                             static_cast<int>(height), static_cast<int>(args.dims.inputs),
                                             matrix.ld};
  };
  const tile::Global<__nv_bfloat16> c{static_cast<__nv_bfloat16*>(args.c.data),
                                      static_cast<int>(args.dims.rows), static_cast<int>(args.dims.outputs),
                                      args.c.ld};
  const gemm::Product<Epilogue> product{
      view(args.a, args.dims.rows), view(args.b, args.dims.outputs), {{}, c, {}, args.alpha, args.beta}};
  return gemm::launch_wgmma<Epilogue>(card, stream, {&product, 1}, {rows, cols, pair, split}, {});
}

constexpr perceptile_kernel described() {
  perceptile_kernel kernel =
      builtin::describe<perceptile_gemm_args, multiply>(PERCEPTILE_GEMM, "tunable gemm");
  kernel.storage = kernel.arithmetic = PERCEPTILE_BF16;
  kernel.alignment = 16;
  kernel.supports = supports;
  return kernel;
}

}  // namespace

extern "C" const perceptile_kernel perceptile_exported_kernel = described();
