// Trains a net epoch by epoch, and knows how far it has come.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "perceptile/trainer.hpp"
#include "train/device_net.hpp"
#include "train/device_split.hpp"

namespace perceptile {

/// How far a run has come.
struct Progress {
  std::vector<EpochStats> history;  ///< the finished epochs
  // The epoch that is under way:
  std::int64_t position = 0;
  PassTotals totals;
  double seconds = 0;

  [[nodiscard]] int epochs() const { return static_cast<int>(history.size()); }
};

/// How many of a run's first `epochs` belong to its `weight_averaging`.
int averaged_epochs(const Recipe& recipe, int epochs);

class EpochLoop {
 public:
  /// Starts from the recipe's initial weights, with the classes of `data` and its features if it is a table.
  EpochLoop(const Recipe& recipe, const Device& device, const Dataset& data);
  /// The same without data, for images or for vectors as wide as the recipe's input.
  EpochLoop(const Recipe& recipe, const Device& device, const std::vector<std::string>& class_names,
            InputKind kind);
  /// Starts from a model, whose shape replaces the recipe's.
  EpochLoop(const Recipe& recipe, const Device& device, const Model& start);

  [[nodiscard]] const Recipe& recipe() const { return net_.recipe(); }
  [[nodiscard]] const Network& network() const { return net_.network(); }
  /// Its format and its groups are those of the training split that was loaded last.
  [[nodiscard]] const Pipeline& pipeline() const { return net_.pipeline(); }
  /// A fingerprint of the model that it started from; empty if there was none.
  [[nodiscard]] const std::string& start_digest() const { return start_digest_; }
  [[nodiscard]] const Progress& progress() const { return progress_; }
  [[nodiscard]] bool finished() const { return is_finished(recipe(), progress_.history); }
  [[nodiscard]] Engine engine() const { return net_.backend().engine(); }

  [[nodiscard]] DeviceSplit load(const Dataset& data, const Split& split);
  /// `data.train`, parted as the recipe's holdout says.
  [[nodiscard]] TrainingSplits load_training(const Dataset& data);
  /// Trains on the next slice of an epoch. If that ends the epoch, validates it and returns true.
  bool advance(const TrainingSplits& splits);
  StepStats step(std::span<const float> inputs, std::span<const std::int32_t> labels, float rate);
  /// With the current weights.
  [[nodiscard]] Tally score(const DeviceSplit& split, Accuracy accuracy);

  [[nodiscard]] Model model(Weights which) { return net_.model(which); }
  [[nodiscard]] BackendState state() { return net_.backend().state(); }
  void restore(const BackendState& state, Progress progress);

 private:
  EpochLoop(DeviceNet net, std::span<const float> start);

  /// Returns true if that made the mean the current weights.
  bool average_weights();
  void close_epoch(const TrainingSplits& splits, float last_rate);

  DeviceNet net_;
  std::string start_digest_;
  std::int64_t slice_;  ///< the most samples that one `advance` trains on
  Progress progress_;
};

}  // namespace perceptile
