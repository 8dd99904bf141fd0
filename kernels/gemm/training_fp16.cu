// The products that train in fp16.
#include "gemm/multiply.cuh"

namespace perceptile::gemm {

PERCEPTILE_INSTANTIATE_MULTIPLY(Forward<__half>);
PERCEPTILE_INSTANTIATE_MULTIPLY(Backward<__half>);
PERCEPTILE_INSTANTIATE_MULTIPLY(Update<__half>);

}  // namespace perceptile::gemm
