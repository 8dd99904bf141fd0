// The products that train in bf16.
#include "gemm/multiply.cuh"

namespace perceptile::gemm {

PERCEPTILE_INSTANTIATE_MULTIPLY(Forward<__nv_bfloat16>);
PERCEPTILE_INSTANTIATE_MULTIPLY(Backward<__nv_bfloat16>);
PERCEPTILE_INSTANTIATE_MULTIPLY(Update<__nv_bfloat16>);
PERCEPTILE_INSTANTIATE_MULTIPLY(PackedUpdate<0>);
PERCEPTILE_INSTANTIATE_MULTIPLY(PackedUpdate<1>);
PERCEPTILE_INSTANTIATE_MULTIPLY(PackedUpdate<2>);

}  // namespace perceptile::gemm
