// The benchmarks' own small kernels.
#pragma once

#include "engine/cuda/runtime.hpp"

namespace perceptile::bench {

using tile::Global;

/// Uniform in [-scale, scale), with rows that start on whole lines.
template <typename T>
cuda::Matrix<T> random_matrix(int rows, int cols, unsigned seed, const cuda::Stream& stream, float scale = 1);

/// The largest |got - want| over the largest |want|. NaN if either holds one, or if `want` is all zero.
template <typename T>
double difference(Global<const T> got, Global<const T> want, const cuda::Stream& stream);

/// Runs an epilogue on sums that another library has stored: the separate kernel that such a library needs.
template <typename Epilogue>
void apply_epilogue(const Epilogue& epilogue, Global<const typename Epilogue::Element> sums,
                    cudaStream_t stream);

}  // namespace perceptile::bench
