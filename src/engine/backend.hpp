// The one driver of the engines. It keeps a net's state on a device, cuts passes into batches and hands them
// to an engine.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/registry.hpp"
#include "perceptile/dataset.hpp"
#include "perceptile/device.hpp"

namespace perceptile {

/// Sums over the samples of a training pass. Each sample is scored before the update that it causes.
struct PassTotals {
  double loss = 0;
  std::int64_t errors = 0;
  Engine engine = Engine::step;  ///< the one that trained most of the samples
  // For `sweep` alone:
  std::int64_t swept_samples = 0;
  std::int64_t blocks = 0;
  std::int64_t sweeps = 0;  ///< wasted ones too
};

/// Everything that later steps depend on. Restoring it continues a run bit for bit.
struct BackendState {
  std::vector<float> parameters;
  std::vector<float> best;
  std::vector<float> moments;        ///< empty, the velocities, or AdamW's first then second moments
  std::int64_t steps = 0;            ///< of the optimiser, so far
  std::vector<std::int64_t> engine;  ///< as `Learner::tuning`
  std::vector<float> mean{};         ///< of `add_to_mean`; empty before it, and after `take_mean`
};

enum class Weights : std::uint8_t { current, best };

class Backend {
 public:
  /// Throws an Error, before anything large is allocated, if the recipe's engine cannot run here or the host
  /// lacks the memory.
  Backend(Network network, Recipe recipe, std::unique_ptr<Platform> platform,
          std::vector<Kernel> kernels = {});
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;

  /// Must be called before any training or scoring. An empty `best` means `parameters`, and empty `moments`
  /// zeros.
  void restore(const BackendState& state);
  [[nodiscard]] BackendState state();
  [[nodiscard]] std::vector<float> parameters(Weights which);
  /// Copies the current parameters over the best ones, on the device.
  void keep_as_best();
  /// Takes the current parameters into a running mean, as number `count` of its members.
  void add_to_mean(int count);
  /// Makes that mean the current parameters, and forgets it.
  void take_mean();

  /// The engine that is expected to train most of the next pass; never `automatic`.
  [[nodiscard]] Engine engine() const { return (adaptive_leads() ? adaptive_ : fallback_).id; }

  /// `digits` says that class k is the digit k. Any `targets`, [count, outputs], replace the labels. Both
  /// must outlive the result.
  [[nodiscard]] std::unique_ptr<LoadedSplit> load(const Split& split, bool digits,
                                                  std::span<const float> targets = {});

  /// Trains on positions [first, first + count) of `epoch`'s order, deformed as the recipe says. `first` is a
  /// multiple of the batch size. `rates` is as in `StepRates`.
  PassTotals train(const LoadedSplit& split, int epoch, std::int64_t first, std::int64_t count,
                   std::span<const float> rates);
  /// Trains on the caller's rows, [labels.size(), inputs], in the order given and in the recipe's batches.
  PassTotals train_rows(std::span<const float> inputs, std::span<const std::int32_t> labels, float rate);
  /// The same with a float for each output of each row, as `Targets` describes.
  PassTotals train_rows(std::span<const float> inputs, std::span<const float> targets, float rate);

  /// The last layer's values before any squashing, [count, classes], for the undeformed split.
  [[nodiscard]] std::vector<float> scores(const LoadedSplit& split, Weights which, Accuracy accuracy);
  /// The same in fp32 with the current parameters, but with every image deformed alike: as the recipe deforms
  /// sample 0 in `epoch`, and never by the narrow angle.
  [[nodiscard]] std::vector<float> deformed_scores(const LoadedSplit& split, int epoch);
  /// The loss and the errors of the undeformed split, with the current parameters.
  [[nodiscard]] Tally tally(const LoadedSplit& split, Accuracy accuracy);

 private:
  struct Slot {
    Engine id = Engine::step;
    std::unique_ptr<Learner> learner{};
    std::int64_t version = -1;  ///< of the weights that it holds
  };

  /// Floats in the device's memory.
  struct Array {
    std::shared_ptr<void> memory{};
    std::size_t size = 0;

    [[nodiscard]] float* data() const { return static_cast<float*>(memory.get()); }
  };

  [[nodiscard]] EngineSetup setup() const;
  [[nodiscard]] bool adaptive_leads() const {
    return adaptive_.learner && adaptive_.learner->beats_fallback();
  }
  [[nodiscard]] Learner& tuned_learner() const {
    return *(adaptive_.learner ? adaptive_ : fallback_).learner;
  }

  [[nodiscard]] Array allocate(std::size_t size) const;
  [[nodiscard]] std::vector<float> download(const Array& array) const;
  [[nodiscard]] FlatWeights flat() const { return {parameters_.data(), moments_.data()}; }
  void store_weights();
  Learner& with_current_weights(Slot& slot);
  Learner& scorer_for(Weights which, Accuracy accuracy);

  [[nodiscard]] LoadedSplit load_table(std::span<const float> inputs, std::size_t rows) const;
  void add_labels(LoadedSplit& split, std::span<const std::int32_t> labels) const;
  void add_targets(LoadedSplit& split, std::span<const float> targets) const;
  PassTotals pass(const LoadedSplit& split, const Presentation& presentation, std::int64_t first,
                  std::int64_t count, std::span<const float> rates);
  template <typename Use>
  void score_batches(const LoadedSplit& split, const Presentation& presentation, Learner& scorer, Use use);
  std::vector<float> all_scores(const LoadedSplit& split, const Presentation& presentation, Weights which,
                                Accuracy accuracy);

  Network network_;
  Recipe recipe_;
  std::vector<Kernel> kernels_;
  std::unique_ptr<Platform> platform_;

  Array parameters_, moments_, best_, mean_;
  std::int64_t steps_ = 0;
  std::int64_t version_ = 0;  ///< counts the changes to the current weights

  Slot fallback_;
  Slot adaptive_;
  Slot scorer_;  ///< `step` without outside kernels, made when no other engine can score as asked
  Learner* unstored_ = nullptr;  ///< has newer weights than the flat ones
};

std::unique_ptr<Backend> make_backend(const Network& network, const Recipe& recipe, const Device& device);

}  // namespace perceptile
