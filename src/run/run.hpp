#pragma once

#include <cstdint>
#include <filesystem>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include "perceptile/trainer.hpp"
#include "run/checkpoint.hpp"
#include "run/run_folder.hpp"
#include "train/device_split.hpp"
#include "train/epoch_loop.hpp"
#include "util/stopwatch.hpp"

namespace perceptile {

struct RunOptions {
  bool resume = false;
  /// Scores the test split after each epoch, for metrics.csv. The loop never learns of those figures.
  bool log_test = false;
  // As in RunIdentity:
  std::optional<Framing> framing{};
  std::vector<std::string> kernels{};
};

/// An epoch loop that keeps its checkpoints in a folder, and so survives being killed.
class Run {
 public:
  /// An empty `folder` means a new runs/NAME-N. It is touched only once the net and the data, which must
  /// outlive the run, are on the device.
  Run(EpochLoop loop, const Dataset& data, const std::filesystem::path& folder, RunOptions options);

  [[nodiscard]] const EpochLoop& loop() const { return loop_; }
  [[nodiscard]] const RunFolder& folder() const { return folder_; }
  [[nodiscard]] const TrainingSplits& splits() const { return training_; }

  /// As `EpochLoop::advance`. Starts a checkpoint if one is due, and throws the failure of an earlier one.
  bool advance();
  /// Returns once all that has been trained is on the disk.
  void save();
  /// Deletes the checkpoints. The run must not be used afterwards.
  void discard();
  /// The best weights on the test split, if there is one.
  [[nodiscard]] std::optional<Evaluation> test();

 private:
  void resume_from(Checkpoint checkpoint);
  void start_checkpoint();
  void finish_checkpoint();

  EpochLoop loop_;
  TrainingSplits training_;
  std::optional<DeviceSplit> test_;
  RunIdentity identity_;
  RunFolder folder_;
  std::vector<std::int64_t> test_errors_;

  Stopwatch age_;
  double next_checkpoint_ = 0;  ///< the age at which one is due
  bool unsaved_ = false;        ///< there has been training since the last one started
  std::future<void>
      writing_;  ///< declared last, so that its destructor waits while the folder is still locked
};

}  // namespace perceptile
