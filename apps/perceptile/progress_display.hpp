#pragma once

#include <cstddef>
#include <string>

#include "common/console.hpp"
#include "perceptile/run.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::app {

/// A line for each epoch, and a bar with the time left.
class ProgressDisplay {
 public:
  explicit ProgressDisplay(const Run& run);

  /// Call it after each slice of training.
  void update();

 private:
  [[nodiscard]] std::string time_left() const;
  void say_epoch();

  /// A moment of the run, from which its pace is measured.
  struct Mark {
    double epochs;
    Stopwatch since;
  };

  const Run* run_;
  std::size_t epochs_seen_;
  Mark older_, newer_;
  Stopwatch since_line_;
  StatusLine status_;
};

}  // namespace perceptile::app
