// A net on the tensor cores, with 16-bit operands `T`, fp32 sums and fp32 master weights. It builds the
// products of a mini-batch's step. The `sweep` engine builds its own from the same matrices.
#pragma once

#include <algorithm>
#include <vector>

#include "engine/cuda/learner.hpp"
#include "gemm/gemm.hpp"

namespace perceptile::cuda {

/// Deltas are stored times this, which keeps the small ones within fp16's range.
constexpr float delta_scale = 256;

template <typename T>
class TensorNet {
 public:
  /// It always has room for this many rows, so up to here its matrices never move.
  static constexpr int min_rows = 4096;

  /// All widths are padded, and the weights have the bias as one more column.
  struct Layer {
    Matrix<float> state[3];  ///< the weights, then their moments
    Matrix<T> rounded;
    Buffer<float> bias;
    Matrix<T> output, slope, delta;
  };

  explicit TensorNet(Training& training, bool stores_slopes = true);

  /// Makes room, and brings the weights up to date with the flat parameters.
  void begin(int rows);
  /// Writes the weights and moments back to the flat ones.
  void end();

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
  [[nodiscard]] std::vector<gemm::Product<gemm::Update<T>>> updates(
      gemm::Factor gradient_scale, const reference::StepConstants<float>& step) const;

  template <typename Products>
  void launch(const Products& products, const gemm::Options& options = {}) const {
    if constexpr (requires { products.size(); }) {
      gemm::multiply(training_.card, training_.stream, std::span(products), options);
    } else {
      gemm::multiply(training_.card, training_.stream, products, options);
    }
  }

  /// Binds the samples a few thousand at a time, and calls `forward_pass()` for each.
  template <typename ForwardPass>
  void score(const Samples& samples, ForwardPass forward_pass) {
    begin(min_rows);
    for (int first = 0; first < samples.count(); first += min_rows) {
      const int rows = std::min(min_rows, samples.count() - first);
      bind(samples.inputs<T>().slice(first, rows), samples.scores.slice(first, rows));
      forward_pass();
    }
  }

 private:
  template <typename Copy>
  void each_part(Copy copy_part);

  Training& training_;
  bool stores_slopes_;
  std::vector<Layer> layers_;
  int capacity_ = 0;
  std::int64_t version_ = -1;
  Global<const T> inputs_;
  Global<float> scores_;
};

}  // namespace perceptile::cuda
