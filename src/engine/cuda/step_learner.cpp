// The `step` engine on a GPU: a kernel for each operation. On-line steps are too short to launch one by one,
// so a graph of many replays them, on samples that are copied to where it reads.
#include "engine/abi/step_learner.hpp"

#include "engine/cuda/context.hpp"
#include "engine/cuda/platform.hpp"

namespace perceptile::cuda {
namespace {

class StepLearner final : public abi::StepLearner {
 public:
  StepLearner(const Context& context, const abi::Machine& machine, const EngineSetup& setup)
      : abi::StepLearner(machine, setup, context.input(PERCEPTILE_FP32).max_rows), stream_(context.stream) {}

 private:
  static constexpr std::int64_t steps_in_graph = 64;

  /// What the graph was recorded for.
  struct Recording {
    float rate = 0;
    bool labels = true;
    std::int64_t reallocations = -1;

    bool operator==(const Recording&) const = default;
  };

  std::int64_t train_in_bulk(const Batch& batch, float rate) override {
    std::int64_t first = 0;
    for (; batch.rows - first >= steps_in_graph; first += steps_in_graph)
      replay(batch.slice(first, steps_in_graph), rate);
    return first;
  }

  void replay(const Batch& batch, float rate) {
    const std::size_t scores = steps_in_graph * batch.classes;
    if (labels_.size() == 0) {
      inputs_ = {static_cast<std::size_t>(steps_in_graph * batch.pitch), stream_};
      scores_ = {scores, stream_};
      targets_ = {scores, stream_};
      labels_ = {steps_in_graph, stream_};
    }
    const bool labels = batch.targets.are_labels();
    if (const Recording wanted{rate, labels, reallocations()}; recording_ != wanted) {
      Batch staged = batch;
      staged.inputs = inputs_.data();
      staged.targets = labels ? Targets(labels_.data()) : Targets(targets_.data(), batch.classes);
      staged.scores = scores_.data();
      graph_ = Graph(stream_, [&] {
        launches_ = launcher()->record([&] {
          for (std::int64_t row = 0; row < steps_in_graph; ++row) step(staged.slice(row, 1), rate, 1);
        });
      });
      recording_ = wanted;
    }
    copy(inputs_.data(), inputs_of<float>(batch).data, inputs_.size(), stream_);
    labels ? copy(labels_.data(), batch.targets.labels, labels_.size(), stream_)
           : copy(targets_.data(), batch.targets.values, scores, stream_);
    graph_.launch(stream_);
    launcher()->count(launches_);
    copy<float>(batch.scores, scores_.data(), scores, stream_);
  }

  const Stream& stream_;
  Buffer<float> inputs_, targets_, scores_;
  Buffer<std::int32_t> labels_;
  Graph graph_;  ///< destroyed before the base class unloads the kernels that it holds
  abi::Launcher::Launches launches_;
  Recording recording_;
};

}  // namespace

std::unique_ptr<Learner> make_step(const EngineSetup& setup, Platform& platform) {
  return std::make_unique<StepLearner>(Context::of(platform), platform.machine(), setup);
}

}  // namespace perceptile::cuda
