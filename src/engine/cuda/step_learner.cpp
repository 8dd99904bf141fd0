// The `step` engine on a GPU: a kernel for each operation. On-line steps are too short to launch one by one,
// so a graph of many replays them, on samples that are copied to where it reads.
#include "engine/abi/step_learner.hpp"

#include <array>
#include <numeric>

#include "engine/cuda/context.hpp"
#include "engine/cuda/platform.hpp"
#include "engine/host_matrix.hpp"

namespace perceptile::cuda {
namespace {

class StepLearner final : public abi::StepLearner, private Backprop {
 public:
  StepLearner(const Context& context, const abi::Machine& machine, const EngineSetup& setup)
      : abi::StepLearner(machine, setup, context.input(PERCEPTILE_FP32).max_rows),
        context_(context),
        stream_(context.stream) {}

  void predict(ConstMatrixView x, MatrixView y) override {
    const std::vector<int>& widths = context_.network.widths;
    const std::int64_t max_rows =
        (std::int64_t{1} << 25) / std::accumulate(widths.begin(), widths.end(), std::int64_t{0});
    for_even_chunks(x.rows, max_rows, [&](std::int64_t first, std::int64_t rows) {
      const std::int64_t pitch = round_up<std::int64_t>(x.columns, 4);
      if (const auto count = static_cast<std::size_t>(rows * (pitch + y.columns)); staged_.size() < count)
        staged_ = {count, stream_};
      const bool dense = y.stride == y.columns;
      const Batch batch{
          .rows = rows,
          .inputs = staged_.data(),
          .width = widths.front(),
          .pitch = pitch,
          .scores = dense ? static_cast<float*>(y.slice(first, rows).data) : staged_.data() + rows * pitch,
          .classes = widths.back()};
      const auto move = [&](const reference::Transfer& one) {
        elementwise::transfer({&one, 1}, nullptr, nullptr, stream_);
      };
      move({x.slice(first, rows), batch.input_view(Memory::device), reference::Fault::input});
      reserve(rows, 0);
      forward_pass(batch);
      if (!dense) move({view_of(scores_of(batch)), y.slice(first, rows)});
    });
  }
  [[nodiscard]] Backprop* backprop() override { return this; }

 private:
  Deltas deltas(std::int64_t rows) override {
    reserve(rows, rows);
    return {{last_deltas().data, rows, context_.network.classes(), last_deltas().ld, Element::fp32,
             Memory::device}};
  }
  void forward(const Batch& batch) override { forward_pass(batch); }
  void backward(const Batch& batch) override { backward_pass(batch); }
  void input_gradient(const Batch& batch, MatrixView dx) override {
    send_to_inputs(batch, {dx.data, dx.stride});
  }
  void gradient(const Batch& batch, float factor, float* flat) override {
    write_gradient(batch, factor, flat);
  }
  void update(const Batch& batch, const reference::StepState* step) override {
    write_gradient(batch, 1, gradient_room());
    elementwise::optimize({}, context_.moment_count(), gradient_room(), weights().parameters,
                          weights().moments, static_cast<std::int64_t>(context_.network.parameter_count()),
                          stream_, step);
  }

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

  const Context& context_;
  const Stream& stream_;
  Buffer<float> staged_;  ///< the inputs and the scores of `predict`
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
