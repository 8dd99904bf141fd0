#include "fused/train.cuh"

namespace perceptile::fused {

template void train(const gemm::Card&, const Steps<__nv_bfloat16>&, cudaStream_t);

}  // namespace perceptile::fused
