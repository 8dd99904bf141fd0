// The one driver of the engines. It keeps a net's state on a device, cuts passes into batches and hands them
// to an engine.
#pragma once

#include <cstdint>
#include <functional>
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
  /// The same with the current parameters, but with every image deformed alike: as the recipe deforms
  /// sample 0 in `epoch`, and never by the narrow angle.
  [[nodiscard]] std::vector<float> deformed_scores(const LoadedSplit& split, int epoch,
                                                   Accuracy accuracy = Accuracy::exact);
  /// The loss and the errors of the undeformed split, with the current parameters.
  [[nodiscard]] Tally tally(const LoadedSplit& split, Accuracy accuracy);

  // The calls of `Net`, in backend_calls.cpp. `open_calls` comes first, after `restore`, and the calls above
  // that train do not mix with them.
  void open_calls();
  void predict(ConstMatrixView x, MatrixView y, Accuracy accuracy, void* stream);
  void train(const Examples& examples, float rate, void* stream);
  Tally take_tally(void* stream);
  void forward(ConstMatrixView x, MatrixView y, void* stream);
  void backward(ConstMatrixView dy, MatrixView dx, void* stream);
  void update(float rate, void* stream);
  void gradient(MatrixView flat, void* stream);
  void set_parameters(ConstMatrixView flat, void* stream);
  /// Throws an Error if a view's memory is not where it says. It must come before the host reads one.
  void require_reachable(ConstMatrixView view) const { platform_->require_reachable(view); }
  [[nodiscard]] bool was_captured() const { return platform_->was_captured(); }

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

  struct Forwarded {
    Batch batch;
    bool has_deltas = false;
    bool on_host = false;  ///< they came from there, so the update waits
  };

  /// A `Net` must keep its weights when it diverges, where a `Trainer` ends its run.
  enum class Caller : std::uint8_t { trainer, net_that_waits, net };

  /// Gives the rows from `first` on to an engine.
  using Fetch = std::function<Batch(std::int64_t first, std::int64_t rows, Learner& learner)>;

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
  void changed_by(Slot& slot);
  Slot& scorer();
  Learner& scorer_for(Weights which, Accuracy accuracy);

  void require_labels(std::span<const std::int32_t> labels) const;
  PassTotals train_rows(const Examples& examples, float rate);
  PassTotals pass(std::int64_t count, std::int64_t epoch_rows, std::span<const float> rates,
                  const Fetch& fetch);
  PassTotals run_engines(std::int64_t count, std::int64_t epoch_rows, std::span<const float> rates,
                         Caller caller, const Fetch& fetch);
  Trained train_in_parts(Backprop& parts, const Batch& batch, const StepRates& steps);
  template <typename Use>
  void score_batches(const LoadedSplit& split, const Presentation& presentation, Learner& scorer, Use use);
  std::vector<float> all_scores(const LoadedSplit& split, const Presentation& presentation, Weights which,
                                Accuracy accuracy);

  void share_weights();
  /// Takes the weights to have changed in any way that a caller's graph could change them.
  void allow_for_replays();
  void throw_any_fault();
  /// The same after waiting.
  void settle();
  /// Whether the engine can use the view as it is.
  [[nodiscard]] bool reaches(ConstMatrixView view, const Learner& learner) const;
  Batch stage(const Examples& examples, std::int64_t first, std::int64_t rows, perceptile_type type,
              const reference::StepStart* start);
  void train_self_contained(const Examples& examples, float rate);
  [[nodiscard]] reference::StepStart mean_step(Backprop& parts, std::int64_t rows, float rate) const;
  void step_in_parts(Backprop& parts, const Batch& batch);
  void finish_step(Backprop& parts, const Batch& batch);
  [[nodiscard]] const Batch& batch_with_deltas(const char* call) const;

  Network network_;
  Recipe recipe_;
  std::vector<Kernel> kernels_;
  std::unique_ptr<Platform> platform_;

  Array parameters_, moments_, best_, mean_, gradient_;
  std::int64_t steps_ = 0;           ///< the platform counts those in parts and of a self-contained engine
  std::int64_t restored_steps_ = 0;  ///< both counts start from this
  std::int64_t version_ = 0;         ///< counts the changes to the current weights

  Slot fallback_;
  Slot adaptive_;
  Slot scorer_;  ///< `step` without outside kernels, made when no other engine can score as asked
  Learner* unstored_ = nullptr;  ///< has newer weights than the flat ones

  Slot second_;  ///< has the recipe's precision, where the fallback has not
  Slot* differentiator_ = nullptr;
  Slot* predictor_ = nullptr;
  std::optional<Forwarded> forwarded_;
};

std::unique_ptr<Backend> make_backend(const Network& network, const Recipe& recipe, const Device& device);

}  // namespace perceptile
