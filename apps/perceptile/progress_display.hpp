#pragma once

#include <cstdint>
#include <string>

#include "common/console.hpp"
#include "train/epoch_loop.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::app {

/// A line for each epoch, and a bar with the time left.
class ProgressDisplay {
 public:
  ProgressDisplay(const EpochLoop& loop, const TrainingSplits& splits);

  void update(bool epoch_ended);

 private:
  /// With the fraction of the one under way.
  [[nodiscard]] double epochs_done() const;
  [[nodiscard]] std::string time_left() const;
  void say_epoch();

  /// A moment of the run, from which its pace is measured.
  struct Mark {
    double epochs;
    Stopwatch since;
  };

  const EpochLoop* loop_;
  std::int64_t samples_, validation_samples_;
  Mark older_, newer_;
  Stopwatch since_line_;
  StatusLine status_;
};

}  // namespace perceptile::app
