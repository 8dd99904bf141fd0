// The products that only sweeps need.
#include "gemm/multiply.cuh"

namespace perceptile::gemm {

PERCEPTILE_INSTANTIATE_MULTIPLY(HiddenOutputs);
PERCEPTILE_INSTANTIATE_MULTIPLY(HiddenDeltas);
PERCEPTILE_INSTANTIATE_MULTIPLY(LowerGram);
PERCEPTILE_INSTANTIATE_MULTIPLY(ScoresOrGram);
PERCEPTILE_INSTANTIATE_MULTIPLY(Commit);

}  // namespace perceptile::gemm
