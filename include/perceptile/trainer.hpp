#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "perceptile/dataset.hpp"
#include "perceptile/device.hpp"
#include "perceptile/model.hpp"
#include "perceptile/net.hpp"
#include "perceptile/recipe.hpp"

namespace perceptile {

struct EpochStats {
  int epoch = 0;                  ///< counted from 1
  double rate = 0;                ///< the learning rate of its last step
  double train_loss = 0;          ///< the mean over the deformed samples, each before its own update
  std::int64_t train_errors = 0;  ///< counted likewise
  /// After the epoch: on the validation split or the holdout, or else on the undeformed training set.
  std::int64_t validation_errors = 0;
  /// No earlier epoch had fewer, or these are the averaged weights. In a regression, or with class weights,
  /// the validation loss decides.
  bool best = false;
  Engine engine = Engine::step;
  double mean_block = 0;     ///< samples in a block of `sweep`; 0 if there was none
  double mean_sweeps = 0;    ///< sweeps for each committed block, counting those of abandoned blocks too
  double train_seconds = 0;  ///< deforming and training, without validation
  /// The mean over the samples of `validation_errors`. Runs of checkpoint versions 1 to 3 may lack it.
  std::optional<double> validation_loss{};
};

/// The epoch whose weights are the best ones. Nothing before the first.
std::optional<EpochStats> best_epoch(std::span<const EpochStats> history);

/// Whether a run with this history has had all its epochs, or has run out of patience.
bool is_finished(const Recipe& recipe, std::span<const EpochStats> history);

/// The model with a new, random last layer for the classes or targets of `data`, to be trained on it.
Model with_new_head(const Model& model, const Dataset& data, std::uint64_t seed = 1);

/// Trains one net. Every call that trains throws Diverged if the loss or the outputs stop being finite.
class Trainer {
 public:
  /// The net is made when the first data set gives it its classes.
  Trainer(Recipe recipe, Device device);
  /// Starts from a model, whose layers, activation and input mapping replace the recipe's.
  Trainer(Recipe recipe, Device device, const Model& start);
  /// For vectors of `inputs` values. The classes are named "0", "1" and so on. Only training on a data set of
  /// images, where the recipe's grid has `inputs` pixels, makes it a net of images.
  Trainer(Recipe recipe, Device device, int inputs, int classes);
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer();

  /// Runs what is left of the recipe's epochs on `data.train`, and returns `best_model()`.
  Model fit(const Dataset& data, const std::function<void(const EpochStats&)>& after_epoch = {});
  /// Makes `fit` return soon; calling `fit` again continues bit for bit. Safe from the callback, from another
  /// thread and from a signal handler.
  void request_stop() noexcept;

  /// Runs the next epoch. Each call checks the data and sends it to the device, which `fit` does only once.
  EpochStats train_epoch(const Dataset& data);
  /// Trains on [labels.size(), inputs] values as they are: in order, undeformed, in the recipe's batches.
  StepStats step(std::span<const float> inputs, std::span<const std::int32_t> labels, float rate);

  /// The weights as they are now.
  [[nodiscard]] Model model() const;
  /// The weights with the fewest validation errors, the latest on a tie. Before any epoch: the initial ones.
  /// After the last epoch of a recipe with `weight_averaging`: the averaged ones.
  [[nodiscard]] Model best_model() const;

 private:
  friend class Run;
  struct State;
  std::unique_ptr<State> state_;
};

struct ClassScore {
  std::int64_t count = 0;      ///< the samples with this label
  std::int64_t predicted = 0;  ///< those with this prediction
  std::int64_t right = 0;      ///< those with both

  /// These give nothing where there is no sample to count.
  [[nodiscard]] std::optional<double> recall() const;
  [[nodiscard]] std::optional<double> precision() const;
};

struct TargetScore {
  double rmse = 0;           ///< in the target's own units
  std::optional<double> r2;  ///< nothing if the target is constant
};

/// A regression has only `count` and `targets`, and a classifier all but `targets`.
struct Evaluation {
  static constexpr int max_confusion_classes = 2048;

  std::int64_t errors = 0;
  std::int64_t count = 0;
  /// [label][prediction], in the model's classes. Empty if they are more than `max_confusion_classes`.
  std::vector<std::vector<std::int64_t>> confusion;
  std::int64_t top_two_errors = 0;  ///< the errors that the second guess gets wrong too
  std::vector<ClassScore> classes{};
  double log_loss = 0;  ///< the mean of -ln(the confidence in the label), which counts as at least 1e-15
  std::vector<TargetScore> targets{};

  [[nodiscard]] bool is_regression() const { return !targets.empty(); }
  /// The means over the targets.
  [[nodiscard]] double rmse() const;
  [[nodiscard]] std::optional<double> r2() const;
  /// Whether it does better than always answering with the commonest class, or with each target's mean.
  [[nodiscard]] bool beats_guessing() const;
};

/// Scores the test split, or the training split if there is no other, in fp32. Classes are matched by name.
Evaluation evaluate(const Model& model, const Dataset& data, const Device& device = Device::best());

}  // namespace perceptile
