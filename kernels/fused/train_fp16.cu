#include "fused/train.cuh"

namespace perceptile::fused {

template void train(const gemm::Card&, const Steps<__half>&, cudaStream_t);

}  // namespace perceptile::fused
