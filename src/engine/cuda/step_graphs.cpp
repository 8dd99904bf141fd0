#include "engine/cuda/step_graphs.hpp"

#include <algorithm>
#include <utility>

namespace perceptile::cuda {
namespace {

const void* targets_of(const Batch& batch) {
  return batch.targets.are_labels() ? static_cast<const void*>(batch.targets.labels) : batch.targets.values;
}

}  // namespace

StepGraphs::StepGraphs(const Context& context, float delta_scale, EnqueueStep enqueue_step)
    : context_(context),
      delta_scale_(delta_scale),
      enqueue_step_(std::move(enqueue_step)),
      table_(run_steps, context.stream) {}

void StepGraphs::train(const Batch& batch, const StepRates& steps) {
  const bool is_long = batch.rows > 2 * run_steps * steps.rows_per_step;
  std::vector<reference::StepState> states;
  std::int64_t first = 0;
  steps.for_each_step(batch.rows, [&](Step step) {
    states.push_back(
        {.constants = reference::step_constants<float>(context_.recipe.optimizer, step.rate, step.number),
         .gradient_scale = 1 / (delta_scale_ * static_cast<float>(step.rows)),
         .steps = step.number});
    const std::int64_t end = step.first + step.rows;
    if (std::ssize(states) < run_steps && end < batch.rows) return;
    // A copy from pageable memory has left it when the call returns.
    copy(table_.data(), states.data(), states.size(), context_.stream);
    const Batch rows = batch.slice(first, end - first);
    if (is_long && rows.rows == run_steps * steps.rows_per_step) {
      replay_on_copy(rows, steps.rows_per_step);
    } else {
      replay(rows, steps.rows_per_step);
    }
    states.clear();
    first = end;
  });
}

// A run is recorded the second time that it comes, while the GPU works on it. One that never comes again thus
// costs nothing.
void StepGraphs::replay(const Batch& rows, std::int64_t rows_per_step) {
  const Stream& stream = context_.stream;
  if (std::exchange(allocations_, stream.allocations()) != stream.allocations()) runs_.clear();
  const Key key{rows.inputs, targets_of(rows), rows.scores, rows.rows, rows_per_step};
  const auto run = std::ranges::find(runs_, key, &Run::key);
  if (run != runs_.end() && run->graph) return run->graph.launch(stream);

  const auto enqueue = [&] {
    const reference::StepState* state = table_.data();
    for (std::int64_t first = 0; first < rows.rows; first += rows_per_step)
      enqueue_step_(rows.slice(first, std::min(rows_per_step, rows.rows - first)), state++);
  };
  enqueue();
  if (run != runs_.end()) return (run->graph = Graph(stream, enqueue)).upload(stream);
  constexpr std::size_t max_runs = 16;
  if (runs_.size() == max_runs) {
    const auto unrecorded = std::ranges::find_if(runs_, [](const Run& other) { return !other.graph; });
    runs_.erase(unrecorded != runs_.end() ? unrecorded : runs_.begin());
  }
  runs_.push_back({key});
}

void StepGraphs::replay_on_copy(const Batch& rows, std::int64_t rows_per_step) {
  const Stream& stream = context_.stream;
  const auto room = [&](Buffer<std::byte>& buffer, std::size_t bytes) {
    if (buffer.size() < bytes) buffer = {bytes, stream};
    return buffer.data();
  };
  const auto copied = [&](Buffer<std::byte>& buffer, const void* from, std::size_t bytes) -> void* {
    copy(room(buffer, bytes), static_cast<const std::byte*>(from), bytes, stream);
    return buffer.data();
  };
  const std::size_t scores = rows.rows * rows.classes;
  Batch staged = rows;
  staged.inputs = copied(inputs_, rows.inputs, rows.rows * rows.pitch * sizeof(std::uint16_t));
  if (rows.targets.are_labels()) {
    staged.targets.labels =
        static_cast<std::int32_t*>(copied(targets_, rows.targets.labels, rows.rows * sizeof(std::int32_t)));
  } else {
    staged.targets.values =
        static_cast<float*>(copied(targets_, rows.targets.values, scores * sizeof(float)));
  }
  staged.scores = reinterpret_cast<float*>(room(scores_, scores * sizeof(float)));
  replay(staged, rows_per_step);
  copy<float>(rows.scores, staged.scores, scores, stream);
}

}  // namespace perceptile::cuda
