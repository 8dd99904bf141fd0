// Inference where the GEMM's pipeline would be mostly latency: layers with few rows, and runs of narrow
// layers. They need sm_80 or later, and throw an Error if they cannot be launched.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime_api.h>

#include "gemm/epilogues.hpp"

namespace perceptile::fused {

using tile::Global;

/// A layer's inputs, at any alignment: in fp32 if `wide` is given, else rounded.
template <typename T>
struct Inputs {
  Global<const T> rounded{};
  Global<const float> wide{};

  [[nodiscard]] PERCEPTILE_PORTABLE int rows() const {
    return wide.data != nullptr ? wide.rows : rounded.rows;
  }
};

/// Both of its sizes are padded with zeros to a multiple of 8, and its rows are aligned to 16 bytes.
template <typename T>
struct Layer {
  Global<const T> weights;
  const float* bias;
};

/// One layer. With `settled`, the launch before does not write the weights, so they are read while it runs.
template <typename T>
void few_rows(const gemm::Card& card, const Inputs<T>& x, Global<const T> weights,
              const gemm::Infer<T>& epilogue, bool settled, cudaStream_t stream);

/// Whether that is expected to beat the GEMM.
inline bool suits_few_rows(const gemm::Card& card, int rows, int inputs, int units) {
  // Each block reads its own copy of its operands from L2, where the GEMM shares them across a larger tile.
  const double blocks = 1.0 * ceil_div(units, 16) * ceil_div(rows, 16);
  const double bytes = blocks * (16 + std::min(rows, 16)) * inputs * 2;
  return rows <= 4 || (blocks <= 2 * card.multiprocessors && bytes <= 8e4 * card.multiprocessors);
}

constexpr int max_narrow_width = 128;

/// Layers that follow each other, none with more than `max_narrow_width` inputs or units.
template <typename T>
struct NarrowLayers {
  static constexpr int max_count = 12;

  Layer<T> layers[max_count];
  int count = 0;
  Activation activation = Activation::identity;  ///< of all but the last
  gemm::Infer<T> last;                           ///< its bias is not used
};

/// The shared memory that the kernel needs, which must be within the card's.
template <typename T>
int shared_bytes(const NarrowLayers<T>& net);

/// With `settled`, as above.
template <typename T>
void narrow_layers(const gemm::Card& card, const Inputs<T>& x, const NarrowLayers<T>& net, bool settled,
                   cudaStream_t stream);

}  // namespace perceptile::fused
