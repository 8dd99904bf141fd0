#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "perceptile/device.hpp"
#include "perceptile/model.hpp"
#include "perceptile/recipe.hpp"
#include "perceptile/view.hpp"

namespace perceptile {

struct StepStats {
  double loss = 0;  ///< the mean over the rows, each before its own update
  std::int64_t errors = 0;
};

/// A net that lives on a device, and works on the caller's matrices as they are: [rows, inputs] in, and the
/// last layer's values before any squashing, [rows, outputs], out. docs/reference/net.md has the rules.
///
/// `stream` is a cudaStream_t, which a net on the CPU ignores. A call with a matrix on the host returns when
/// it is done. Any other only enqueues work; after the first of its size it allocates nothing, and can be
/// captured in a CUDA graph.
///
/// Bad input throws an Error and changes nothing. Calls must not overlap, except for `predict` on the CPU.
class Net {
 public:
  /// With the recipe's initial weights. It is a regression if it has one output, if its loss is L1 or Huber,
  /// or if its loss is squared error and it is first trained on floats.
  Net(const Recipe& recipe, const Device& device, int inputs, int outputs);
  /// With the model's weights, and the recipe that it was trained by.
  Net(const Model& model, const Device& device);
  /// The model's layers and activation replace the recipe's.
  Net(const Model& model, const Device& device, const Recipe& recipe);
  Net(Net&&) noexcept;
  Net& operator=(Net&&) noexcept;
  ~Net();

  /// The whole state, the optimiser's too, as a model file with a few more tensors. A net that is loaded from
  /// it continues bit for bit, and one from a plain model starts its optimiser afresh.
  void save(const std::filesystem::path& file) const;
  [[nodiscard]] std::vector<std::byte> save() const;
  static Net load(const std::filesystem::path& file, const Device& device);
  static Net load(std::span<const std::byte> saved, const Device& device);

  /// On a GPU in the recipe's precision, and on the CPU in fp32.
  void predict(ConstMatrixView x, MatrixView y, void* stream = nullptr) const;
  void predict_fp32(ConstMatrixView x, MatrixView y, void* stream = nullptr) const;

  /// Trains on the rows in order, in the recipe's batches. `targets` are integer labels, [rows, 1], or
  /// floats, [rows, outputs]. A row's loss is multiplied by its entry in `weights`, [rows, 1].
  void train(ConstMatrixView x, ConstMatrixView targets, float rate, void* stream = nullptr);
  void train(ConstMatrixView x, ConstMatrixView targets, ConstMatrixView weights, float rate,
             void* stream = nullptr);
  /// Waits for the stream, and returns the figures of the rows that `train` has had since the last such call.
  /// It throws if a step on the device was skipped, for a bad value or because the net has diverged.
  StepStats take_stats(void* stream = nullptr);

  /// For the caller's own loss. `forward` is `predict`, but keeps what `backward` needs.
  void forward(ConstMatrixView x, MatrixView y, void* stream = nullptr);
  /// `dy` is the loss's gradient with respect to the latest `forward`'s y, and `dx` gets that to its x.
  void backward(ConstMatrixView dy, void* stream = nullptr);
  void backward(ConstMatrixView dy, MatrixView dx, void* stream = nullptr);
  /// One step of the recipe's optimiser, along the latest `backward`'s gradient.
  void update(float rate, void* stream = nullptr);

  /// For the caller's own optimiser: that gradient, and new parameters. Both are one row of fp32, laid out as
  /// `Network` says.
  void gradient(MatrixView flat, void* stream = nullptr);
  void set_parameters(ConstMatrixView flat, void* stream = nullptr);

  /// The weights as they are now. Throws Diverged if they are not finite.
  [[nodiscard]] Model model() const;
  [[nodiscard]] const Network& network() const;
  [[nodiscard]] const Recipe& recipe() const;
  [[nodiscard]] const Device& device() const;
  /// Whether a CUDA graph has recorded any of its calls, and so needs it to live on.
  [[nodiscard]] bool was_captured() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace perceptile
