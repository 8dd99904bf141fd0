// What a Trainer holds. A Run reaches in, to save and restore it between the slices of an epoch.
#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "perceptile/trainer.hpp"
#include "train/device_split.hpp"
#include "train/epoch_loop.hpp"

namespace perceptile {

struct Trainer::State {
  Recipe recipe;
  Device device;
  std::optional<EpochLoop> started;  ///< empty until the inputs and the classes are known
  bool made_from_sizes = false;
  std::atomic<bool> stop_requested = false;

  State(Recipe settings, Device where);

  /// Throws an Error if there is no net yet.
  EpochLoop& loop();
  /// Checks `data`, makes the net if there is none yet, and sends the training split to the device.
  TrainingSplits load(const Dataset& data);
  /// Trains until the recipe ends or a stop is requested. `after_slice` is told whether an epoch has ended.
  void fit(const TrainingSplits& splits, const std::function<void(bool epoch_ended)>& after_slice);

 private:
  void adopt_image_grid(const Split& images);
};

}  // namespace perceptile
