// The `batch` engine. A step of a net of n layers is 2n + 1 launches: its products, the loss, and all updates
// in one. With few outputs it is 2n - 1, since the loss shares a launch with the two products around it. Runs
// of steps replay from graphs.
#include <algorithm>

#include "engine/cuda/fused_steps.hpp"
#include "engine/cuda/platform.hpp"
#include "engine/cuda/predictor.hpp"
#include "engine/cuda/step_graphs.hpp"
#include "fused/output_layer.hpp"

namespace perceptile::cuda {
namespace {

/// Memory traffic bounds the update once the fp32 state outgrows L2. A smaller net would gain little from
/// bf16 moments, so it keeps all their bits.
Storage storage_for(const Context& context) {
  constexpr std::size_t min_packed_parameters = 1 << 21;
  const bool packs = context.recipe.precision != Precision::fp16 &&
                     context.network.parameter_count() >= min_packed_parameters;
  return packs ? Storage::packed : Storage::fp32;
}

template <typename T>
class BatchLearner : public Learner, private Backprop {
 public:
  explicit BatchLearner(const Context& context) : BatchLearner(context, storage_for(context)) {}
  BatchLearner(const Context& context, Storage storage)
      : context_(context),
        net_(context, true, storage),
        predictor_(context, net_),
        graphs_(context, delta_scale,
                [this](const Batch& rows, const reference::StepState* state) { enqueue_step(rows, state); }) {
  }

  [[nodiscard]] Input input() const override { return context_.input(type_of<T>); }
  void load(FlatWeights flat) override { net_.load(flat); }
  void store(FlatWeights flat) override { net_.store(flat); }

  Trained train(const Batch& batch, const StepRates& steps) override {
    net_.reserve(static_cast<int>(std::min(steps.rows_per_step, batch.rows)));
    graphs_.train(batch, steps);
    return {.rows = batch.rows};
  }

  [[nodiscard]] bool can_score(Accuracy accuracy) const override { return accuracy == Accuracy::fast; }
  void score(const Batch& batch) override {
    predict(batch.input_view(Memory::device), view_of(scores_of(batch)));
  }
  void predict(ConstMatrixView x, MatrixView y) override { predictor_.predict(x, y); }
  [[nodiscard]] Backprop* backprop() override { return this; }

 protected:
  [[nodiscard]] const TensorNet<T>& net() const { return net_; }

 private:
  void bind(const Batch& batch) { net_.bind(inputs_of<T>(batch), scores_of(batch)); }

  void enqueue_step(const Batch& rows, const reference::StepState* state) {
    const int last = net_.layers() - 1;
    if (last == 0 || rows.classes > fused::max_fused_outputs) {
      forward(rows);
      elementwise::loss_gradient<T>(context_.loss(), scores_of(rows), rows.targets, delta_scale,
                                    net_.delta(last), context_.stream);
      backward(rows);
    } else {
      bind(rows);
      for (int layer = 0; layer < last; ++layer) net_.launch(net_.forward(layer));
      fused::train_output_layer(net_.output_layer(rows.targets), context_.stream);
      for (int layer = last - 1; layer > 0; --layer) net_.launch(net_.backward(layer));
    }
    net_.update(state);
  }

  Deltas deltas(std::int64_t rows) override {
    net_.reserve(static_cast<int>(rows));
    const Global<T> last = net_.layer(net_.layers() - 1).delta.top(static_cast<int>(rows));
    return {view_of(last.with_cols(context_.network.classes())), delta_scale};
  }

  void forward(const Batch& batch) override {
    bind(batch);
    for (int layer = 0; layer < net_.layers(); ++layer) net_.launch(net_.forward(layer));
  }

  void backward(const Batch& batch) override {
    bind(batch);
    for (int layer = net_.layers() - 1; layer > 0; --layer) net_.launch(net_.backward(layer));
  }

  void input_gradient(const Batch& batch, MatrixView dx) override {
    bind(batch);
    gemm::Store<T, gemm::Layout::nn> store{{}, {}, {}, 1 / delta_scale};
    if (dx.element == Element::fp32) store.wide = global_of<float>(dx);
    if (dx.element != Element::fp32) store.rounded = global_of<T>(dx);
    net_.launch(gemm::Product<decltype(store)>{net_.delta(0),
                                               net_.layer(0).rounded.all().with_cols(batch.width), store});
  }

  void gradient(const Batch& batch, float factor, float* flat) override {
    bind(batch);
    const Network& net = context_.network;
    for (int layer = 0; layer < net.layers(); ++layer) {
      const Global<const T> inputs = net_.input(layer);
      const auto store = [&](Global<const T> columns, std::size_t offset) {
        const Global<float> result{flat + offset, net.outputs(layer), columns.cols, columns.cols};
        net_.launch(gemm::Product<gemm::Store<T, gemm::Layout::tn>>{
            net_.delta(layer).with_cols(result.rows), columns, {{}, {}, result, factor}});
      };
      store(inputs.with_cols(net.inputs(layer)), net.weight_offset(layer));
      store({inputs.at(0, inputs.cols - 1), inputs.rows, 1, inputs.pitch}, net.bias_offset(layer));
    }
  }

  void update(const Batch& batch, const reference::StepState* step) override {
    bind(batch);
    net_.update(step, {&step->open});
  }

  const Context& context_;
  TensorNet<T> net_;
  Predictor<T> predictor_;
  StepGraphs graphs_;
};

/// The `fused` engine is that one with another way to take whole steps.
template <typename T>
class FusedLearner final : public BatchLearner<T> {
 public:
  explicit FusedLearner(const Context& context)
      : BatchLearner<T>(context, Storage::fp32), steps_(context, this->net()) {}

  [[nodiscard]] bool is_self_contained() const override { return true; }

  Trained train(const Batch& batch, const StepRates& steps) override {
    const Targets& targets = batch.targets;
    Examples examples{batch.input_view(Memory::device), on_device(targets.labels, batch.rows),
                      on_device(batch.weights, batch.rows)};
    examples.x.columns = padded(batch.width);
    if (!targets.are_labels())
      examples.targets = {targets.values, batch.rows,    batch.classes,
                          targets.pitch,  Element::fp32, Memory::device};
    steps_.train(examples, steps);
    return {.rows = batch.rows};
  }

  bool train_in_place(const Examples& examples, const StepRates& steps) override {
    if (!FusedSteps<T>::reads(examples)) return false;
    steps_.train(examples, steps);
    return true;
  }

 private:
  FusedSteps<T> steps_;
};

template <template <typename> typename Engine>
std::unique_ptr<Learner> make(const Context& context) {
  if (context.recipe.precision == Precision::fp16) return std::make_unique<Engine<__half>>(context);
  return std::make_unique<Engine<__nv_bfloat16>>(context);
}

}  // namespace

std::unique_ptr<Learner> make_batch(const EngineSetup& /*setup*/, Platform& platform) {
  return make<BatchLearner>(Context::of(platform));
}

std::unique_ptr<Learner> make_fused(const EngineSetup& /*setup*/, Platform& platform) {
  return make<FusedLearner>(Context::of(platform));
}

}  // namespace perceptile::cuda
