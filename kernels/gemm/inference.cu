// The products of inference.
#include "gemm/multiply.cuh"

namespace perceptile::gemm {

PERCEPTILE_INSTANTIATE_MULTIPLY(Infer<__half>);
PERCEPTILE_INSTANTIATE_MULTIPLY(Infer<__nv_bfloat16>);

}  // namespace perceptile::gemm
