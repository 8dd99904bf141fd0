// What the epoch loop asks of a device. src/cpu and src/cuda each implement it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "perceptile/dataset.hpp"
#include "perceptile/network.hpp"
#include "perceptile/recipe.hpp"

namespace perceptile {

/// A split as one back end holds it. The Split that it was made from must outlive it.
class LoadedSplit {
 public:
  LoadedSplit() = default;
  LoadedSplit(const LoadedSplit&) = delete;
  LoadedSplit& operator=(const LoadedSplit&) = delete;
  virtual ~LoadedSplit() = default;
};

/// Sums over the samples of a training pass. Each sample is scored before the update that it causes.
struct PassTotals {
  double loss = 0;
  std::int64_t errors = 0;
  Engine engine = Engine::step;  ///< the one that trained most of the samples
  std::int64_t swept_samples =
      0;  ///< `sweep` alone: samples and blocks committed, and all sweeps, wasted ones too
  std::int64_t blocks = 0;
  std::int64_t sweeps = 0;
};

/// Everything that later steps depend on. Restoring it continues a run bit for bit.
struct BackendState {
  std::vector<float> parameters;
  std::vector<float> best;
  std::vector<float>
      moments;             ///< empty, the velocities, or AdamW's first then second moments; as `parameters`
  std::int64_t steps = 0;  ///< optimiser steps so far
  std::vector<std::int64_t>
      engine;                 ///< the engine's own; empty at the start, and ignored if it is not understood
  std::vector<float> mean{};  ///< of `add_to_mean`; empty before it, and after `take_mean`
};

enum class Weights : std::uint8_t { current, best };

/// `fast` lets a back end evaluate in the 16-bit type that it trains in.
enum class Accuracy : std::uint8_t { fast, exact };

class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  /// Must be called before any training or scoring. An empty `best` means `parameters`, empty `moments`
  /// zeros.
  virtual void restore(const BackendState& state) = 0;
  [[nodiscard]] virtual BackendState state() = 0;
  [[nodiscard]] virtual std::vector<float> parameters(Weights which) = 0;
  /// Copies the current parameters over the best ones, on the device.
  virtual void keep_as_best() = 0;
  /// Takes the current parameters into a running mean, as number `count` of its members.
  virtual void add_to_mean(int count) = 0;
  /// Makes that mean the current parameters, and forgets it.
  virtual void take_mean() = 0;

  /// The engine that the next pass starts with; never `automatic`.
  [[nodiscard]] virtual Engine engine() const = 0;

  /// `digits` says that class k is the digit k, so that 1 and 7 get the recipe's narrow angle.
  [[nodiscard]] virtual std::unique_ptr<LoadedSplit> load(const Split& split, bool digits) = 0;

  /// Trains on positions [first, first + count) of `epoch`'s order, deformed as the recipe says. `first` is a
  /// multiple of the batch size. `rates` holds one rate for all steps, or, unless the recipe is on-line, one
  /// for each.
  virtual PassTotals train(const LoadedSplit& split, int epoch, std::int64_t first, std::int64_t count,
                           std::span<const float> rates) = 0;
  /// Trains on the caller's own rows, [labels.size(), inputs], in the order given and in the recipe's
  /// batches.
  virtual PassTotals train_rows(std::span<const float> inputs, std::span<const std::int32_t> labels,
                                float rate) = 0;

  /// The last layer's values before any squashing, [count, classes], for the undeformed split.
  [[nodiscard]] virtual std::vector<float> scores(const LoadedSplit& split, Weights which,
                                                  Accuracy accuracy) = 0;
  /// The same in fp32 with the current parameters, but with every image deformed alike: as the recipe deforms
  /// sample 0 in `epoch`, and never by the narrow angle.
  [[nodiscard]] virtual std::vector<float> deformed_scores(const LoadedSplit& split, int epoch) = 0;
  /// How many undeformed rows have their first highest score at another class than their label, with the
  /// current parameters. Nothing, if a score is not finite.
  [[nodiscard]] virtual std::optional<std::int64_t> errors(const LoadedSplit& split, Accuracy accuracy) = 0;
};

}  // namespace perceptile
