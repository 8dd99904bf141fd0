// The 16-bit products, behind the kernel ABI.
#include "builtin.hpp"
#include "gemm/gemm.hpp"
#include "perceptile/error.hpp"

namespace perceptile::gemm {
namespace {

/// Asking a card is no work for a stream, so `supports` does it, before any launch. A process that calls
/// these descriptors must keep to one kind of card.
const Card& described_card() {
  static const Card card = Card::current();
  return card;
}

int has_tensor_cores(const perceptile_dims* dims) {
  try {
    return builtin::sizes_fit(dims) != 0 && dims->inputs > 0 && described_card().path != Path::none ? 1 : 0;
  } catch (const Error&) {
    return 0;
  }
}

template <typename T, Layout Operands>
void multiply_as(const perceptile_gemm_args& args, cudaStream_t stream) {
  const auto [rows, depth, cols, activation, layout] = args.dims;
  const auto view = [](perceptile_input matrix, std::int64_t height, std::int64_t width) {
    return Global<const T>{static_cast<const T*>(matrix.data), static_cast<int>(height),
                           static_cast<int>(width), matrix.ld};
  };
  const Global<T> c{static_cast<T*>(args.c.data), static_cast<int>(rows), static_cast<int>(cols), args.c.ld};
  multiply(described_card(), stream,
           Product<Store<T, Operands>>{
               Operands == Layout::tn ? view(args.a, depth, rows) : view(args.a, rows, depth),
               Operands == Layout::nt ? view(args.b, cols, depth) : view(args.b, depth, cols),
               {{}, c, {}, args.alpha, args.beta}});
}

template <typename T>
cudaError_t multiply_16(const perceptile_gemm_args& args, void* /*workspace*/, cudaStream_t stream) {
  try {
    if (args.dims.variant == PERCEPTILE_NT) multiply_as<T, Layout::nt>(args, stream);
    if (args.dims.variant == PERCEPTILE_NN) multiply_as<T, Layout::nn>(args, stream);
    if (args.dims.variant == PERCEPTILE_TN) multiply_as<T, Layout::tn>(args, stream);
    return args.dims.variant >= PERCEPTILE_NT && args.dims.variant <= PERCEPTILE_TN ? cudaSuccess
                                                                                    : cudaErrorInvalidValue;
  } catch (const Error&) {
    return cudaErrorLaunchFailure;
  }
}

template <typename T>
constexpr perceptile_kernel describe_16(perceptile_type type) noexcept {
  perceptile_kernel kernel = builtin::describe<perceptile_gemm_args, multiply_16<T>>(PERCEPTILE_GEMM, "gemm");
  kernel.storage = kernel.arithmetic = type;
  kernel.alignment = 16;
  kernel.supports = has_tensor_cores;
  return kernel;
}

}  // namespace
}  // namespace perceptile::gemm

const perceptile_kernel perceptile::builtin::product_fp16 = gemm::describe_16<__half>(PERCEPTILE_FP16);
const perceptile_kernel perceptile::builtin::product_bf16 = gemm::describe_16<__nv_bfloat16>(PERCEPTILE_BF16);
