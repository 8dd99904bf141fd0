// Our side of `shapes`. Each function throws an Error if the net that it timed did not learn.
#pragma once

#include <filesystem>

#include "host_timing.hpp"
#include "shape_task.hpp"

namespace perceptile::bench {

/// In microseconds a call, on matrices in the device's memory and in the recipe's precision.
struct NetTimes {
  Summary step;
  Summary predict;
  int steps_to_learn;
};

enum class Calls : std::uint8_t {
  plain,
  cold,      ///< a large copy evicts L2 before each, and its own time is taken off
  replayed,  ///< from a graph
};

NetTimes time_net(const ShapeTask& task, const Model& start, const Device& device, Calls calls);

struct CommandTimes {
  Summary step;  ///< in microseconds, with its share of the epoch's shuffling and conversion
  Engine engine;
  int steps;
  double wall_seconds;  ///< of the whole process
};

/// Runs `perceptile train` for at least `steps`, on the data that the task has saved in `folder`.
CommandTimes time_command(const ShapeTask& task, const Model& start, const Device& device, int steps,
                          const std::filesystem::path& program, const std::filesystem::path& folder);

}  // namespace perceptile::bench
