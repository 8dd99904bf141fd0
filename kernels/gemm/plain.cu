// Plain products in each layout. Training never runs one, so a program that only trains does not link them.
#include "gemm/multiply.cuh"

namespace perceptile::gemm {

PERCEPTILE_INSTANTIATE_MULTIPLY(Store<__half, Layout::nt>);
PERCEPTILE_INSTANTIATE_MULTIPLY(Store<__half, Layout::nn>);
PERCEPTILE_INSTANTIATE_MULTIPLY(Store<__half, Layout::tn>);
PERCEPTILE_INSTANTIATE_MULTIPLY(Store<__nv_bfloat16, Layout::nt>);
PERCEPTILE_INSTANTIATE_MULTIPLY(Store<__nv_bfloat16, Layout::nn>);
PERCEPTILE_INSTANTIATE_MULTIPLY(Store<__nv_bfloat16, Layout::tn>);

}  // namespace perceptile::gemm
