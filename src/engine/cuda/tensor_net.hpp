// A net on the tensor cores, with 16-bit operands `T`, fp32 sums and master weights of 32 bits. It builds the
// products of a mini-batch's step. The `sweep` engine builds its own from the same matrices.
#pragma once

#include <algorithm>
#include <vector>

#include "engine/cuda/context.hpp"
#include "fused/output_layer.hpp"
#include "gemm/gemm.hpp"

namespace perceptile::cuda {

/// Deltas are stored times this, which keeps the small ones within fp16's range.
constexpr float delta_scale = 256;

/// How a net keeps its master weights and their moments.
enum class Storage : std::uint8_t {
  fp32,
  packed,  ///< as reference/packed.hpp describes; for bf16 alone
};

template <typename T>
class TensorNet {
 public:
  /// It always has room for this many rows, so up to here its matrices never move.
  static constexpr int min_rows = 4096;

  /// All widths are padded, and the weights have the bias as one more column.
  struct Layer {
    Matrix<float> state[3];  ///< the weights, then their moments; empty if they are packed
    Matrix<T> rounded;
    Buffer<float> bias;
    Matrix<T> output, slope, delta;
  };

  explicit TensorNet(const Context& context, bool stores_slopes = true, Storage storage = Storage::fp32);

  void reserve(int rows);
  void load(FlatWeights weights);
  void store(FlatWeights weights);

  /// Sets the samples that the products below are for. `scores` takes the last layer's values.
  void bind(Global<const T> inputs, Global<float> scores);

  [[nodiscard]] int layers() const { return static_cast<int>(layers_.size()); }
  [[nodiscard]] const Layer& layer(int index) const { return layers_[index]; }
  /// With the column of ones.
  [[nodiscard]] Global<const T> input(int layer) const;
  [[nodiscard]] Global<T> delta(int layer) const { return layers_[layer].delta.top(inputs_.rows); }
  [[nodiscard]] Global<float> scores() const { return scores_; }

  [[nodiscard]] gemm::Product<gemm::Forward<T>> forward(int layer) const;
  /// Makes the deltas of the layer below.
  [[nodiscard]] gemm::Product<gemm::Backward<T>> backward(int layer) const;
  /// The last layer's `forward` and `backward` with the loss between them. It needs a hidden layer.
  [[nodiscard]] fused::OutputLayer<T> output_layer(Targets targets) const;
  /// Launches the optimiser's step for all layers. `step` is in the device's memory.
  void update(const reference::StepState* step, gemm::Gate gate = {}) const;

  template <typename Products>
  void launch(const Products& products, const gemm::Options& options = {}) const {
    if constexpr (requires { products.size(); }) {
      gemm::multiply(context_.card, context_.stream, std::span(products), options);
    } else {
      gemm::multiply(context_.card, context_.stream, products, options);
    }
  }

 private:
  /// Array 0 is the parameters, and the others are their moments.
  [[nodiscard]] float* flat_array(FlatWeights weights, int array) const;
  [[nodiscard]] elementwise::PackedLayer packed(int index) const;

  const Context& context_;
  bool stores_slopes_;
  Storage storage_;
  std::vector<Layer> layers_;
  std::vector<Buffer<std::uint16_t>> packed_words_;  ///< each layer's, in place of its `state`
  int capacity_ = 0;
  Global<const T> inputs_;
  Global<float> scores_;
};

}  // namespace perceptile::cuda
