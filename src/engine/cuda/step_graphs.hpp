// Replays runs of mini-batch steps from CUDA graphs, so that their launches are planned and encoded once. A
// step reads its optimiser's constants from a table on the device, so one graph serves every rate and step
// number.
#pragma once

#include <functional>
#include <vector>

#include "engine/cuda/context.hpp"

namespace perceptile::cuda {

class StepGraphs {
 public:
  /// The most steps in one graph, which bounds the cost of recording it.
  static constexpr std::int64_t run_steps = 64;

  /// Enqueues one step on these rows, and allocates nothing. The state is in the device's memory.
  using EnqueueStep = std::function<void(const Batch& rows, const reference::StepState* state)>;

  /// The steps store their deltas times `delta_scale`.
  StepGraphs(const Context& context, float delta_scale, EnqueueStep enqueue_step);

  /// As `Learner::train`, for 16-bit inputs.
  void train(const Batch& batch, const StepRates& steps);

 private:
  /// All that a graph has fixed.
  struct Key {
    const void* inputs;
    const void* targets;
    const void* scores;
    std::int64_t rows;
    std::int64_t rows_per_step;

    bool operator==(const Key&) const = default;
  };

  struct Run {
    Key key;
    Graph graph{};
  };

  /// Takes the steps on rows where they lie.
  void replay(const Batch& rows, std::int64_t rows_per_step);
  /// Takes them on a copy, so that one graph serves any number of runs.
  void replay_on_copy(const Batch& rows, std::int64_t rows_per_step);

  const Context& context_;
  float delta_scale_;
  EnqueueStep enqueue_step_;
  Buffer<reference::StepState> table_;
  Buffer<std::byte> inputs_, targets_, scores_;
  std::vector<Run> runs_;
  std::int64_t allocations_ = -1;  ///< of the stream, when `runs_` began
};

}  // namespace perceptile::cuda
