// What every contender of `shapes` trains on: a recipe, and random data that any working net soon learns.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "commands.hpp"
#include "perceptile/model.hpp"
#include "shape.hpp"

namespace perceptile::bench {

/// Each sample is the prototype of its class, plus noise.
struct ShapeTask {
  /// A net has learnt if it gets at most this share wrong. Guessing gets half or more wrong.
  static constexpr double max_error_rate = 0.25;
  /// The steps that it may take for that, beyond those that are timed.
  static constexpr int max_steps = 4096;

  ShapeTask(NetShape sizes, const ShapesOptions& options, const Device& device);

  /// With all of the shape's classes, which the data alone would not give a net.
  [[nodiscard]] Model initial_model() const;
  /// Writes x.npy and labels.npy.
  void save(const std::filesystem::path& folder) const;

  NetShape shape;
  Recipe recipe;
  int epoch_steps;                   ///< the batches in the data, which the command line trains on
  int cycled_batches;                ///< the first few, which `Net` and the peer train on in turn
  std::vector<std::uint8_t> values;  ///< the recipe's input mapping centres them
  std::vector<std::int32_t> labels;
};

}  // namespace perceptile::bench
