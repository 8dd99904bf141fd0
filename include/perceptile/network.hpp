#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace perceptile {

/// The values are those of `perceptile_activation` in kernel_abi.h.
enum class Activation : std::int32_t { identity, scaled_tanh, tanh, relu, silu, gelu, sigmoid };

/// Whether a net's output units have this activation too under squared error: it must be bounded, and reach
/// the targets +1 and -1.
constexpr bool squashes_outputs(Activation activation) {
  return activation == Activation::scaled_tanh || activation == Activation::tanh;
}

/// The first two have the values of `perceptile_loss` in kernel_abi.h.
enum class Loss : std::int32_t {
  squared_error,  ///< half the summed squared error against targets of +1 and -1
  cross_entropy,  ///< softmax on linear outputs
  l1,             ///< the summed absolute error
  huber,          ///< squared error up to the recipe's `huber_delta`, and linear beyond
};

/// Whether outliers weigh less than under squared error. Such a loss is only for a regression.
constexpr bool is_robust(Loss loss) { return loss == Loss::l1 || loss == Loss::huber; }

enum class Task : std::uint8_t {
  classify,
  regress,  ///< linear outputs, trained toward standardised targets
};

/// The shape of a multi-layer perceptron, and where its parameters lie in one flat array: for each layer in
/// turn, the weights as [outputs, inputs] without padding, then the biases.
struct Network {
  std::vector<int> widths;  ///< inputs, each hidden layer, classes or targets
  Activation activation = Activation::scaled_tanh;
  Loss loss = Loss::squared_error;
  Task task = Task::classify;

  [[nodiscard]] int layers() const { return static_cast<int>(widths.size()) - 1; }
  [[nodiscard]] int inputs(int layer = 0) const { return widths[layer]; }
  [[nodiscard]] int outputs(int layer) const { return widths[layer + 1]; }
  [[nodiscard]] int classes() const { return widths.back(); }

  [[nodiscard]] Activation output_activation() const {
    const bool squashed =
        task == Task::classify && loss == Loss::squared_error && squashes_outputs(activation);
    return squashed ? activation : Activation::identity;
  }

  [[nodiscard]] std::size_t weight_offset(int layer) const {
    std::size_t offset = 0;
    for (int below = 0; below < layer; ++below) {
      offset += (static_cast<std::size_t>(inputs(below)) + 1) * outputs(below);
    }
    return offset;
  }
  [[nodiscard]] std::size_t bias_offset(int layer) const {
    return weight_offset(layer) + static_cast<std::size_t>(inputs(layer)) * outputs(layer);
  }
  [[nodiscard]] std::size_t parameter_count() const { return weight_offset(layers()); }

  bool operator==(const Network&) const = default;
};

/// How an image is read between its pixels. The values are those of `perceptile_interpolation` in
/// kernel_abi.h.
enum class Interpolation : std::int32_t {
  bilinear,
  bicubic,  ///< cubic convolution with a = -0.75, as in OpenCV and PyTorch, and then cut to 0 and 1
};

/// How a picture becomes a net's input: resize to `height` x `width`, then `scale * intensity + offset`,
/// where intensity runs from 0 (background) to 1 (full ink).
struct InputMapping {
  int height = 29;
  int width = 29;
  float scale = 2;
  float offset = -1;
  /// Rows and columns of the grid that stay background, the odd ones at the bottom and the right. With 1, a
  /// 28x28 image reaches the 29x29 grid unscaled.
  int padding = 0;
  bool deskew = false;  ///< shears each image horizontally until its ink stands upright
  int ink_width = 0;    ///< unless 0, stretches each image horizontally until its ink spans this many columns
  Interpolation interpolation = Interpolation::bilinear;  ///< of the resize, and of any deformation

  bool operator==(const InputMapping&) const = default;
};

/// How a column of a table becomes a net's inputs. A number becomes `(value - mean) / deviation`, and a gap
/// 0. A regression's targets are scaled in the same way.
struct Feature {
  std::string name;  ///< empty if the table had no header
  double mean = 0;
  float deviation = 1;
  /// Unless this is empty, there is an input for each in place of the number: 1 for the cell's category and 0
  /// for the others. A category that is not listed gets all zeros.
  std::vector<std::string> categories{};
  bool marks_gaps = false;  ///< one more input is 1 for a gap, and otherwise 0

  [[nodiscard]] int inputs() const {
    return (categories.empty() ? 1 : static_cast<int>(categories.size())) + (marks_gaps ? 1 : 0);
  }

  bool operator==(const Feature&) const = default;
};

}  // namespace perceptile
