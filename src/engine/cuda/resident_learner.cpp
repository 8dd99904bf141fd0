// The `resident` engine: kernels/online/cluster.cu for a net that suits it, and otherwise resident.cu. A
// launch hands on nothing but the fp32 parameters.
#include <algorithm>

#include "engine/cuda/context.hpp"
#include "engine/cuda/costs.hpp"
#include "engine/cuda/platform.hpp"
#include "online/cluster_plan.hpp"
#include "online/resident.hpp"

namespace perceptile::cuda {
namespace {

class ResidentLearner final : public Learner {
 public:
  explicit ResidentLearner(const Context& context)
      : context_(context),
        plan_(online::ResidentPlan::of(context.network.widths, context.card).value()),
        mailboxes_(std::size_t{2} * plan_.mailbox_words, context.stream),
        overflow_(static_cast<std::size_t>(plan_.overflow_bytes()) / sizeof(float), context.stream),
        cluster_blocks_(online::cluster::blocks_for(context.network.widths, context.card)) {
    if (cluster_blocks_ > 0 && !online::cluster::can_run(cluster_blocks_)) cluster_blocks_ = 0;
  }

  [[nodiscard]] Input input() const override { return context_.input(PERCEPTILE_FP32); }
  void load(FlatWeights flat) override { parameters_ = flat.parameters; }

  Trained train(const Batch& batch, const StepRates& steps) override {
    const std::int64_t launch_rows = resident_launch_rows(plan_, context_.card);
    for (std::int64_t first = 0; first < batch.rows; first += launch_rows) {
      const Batch rows = batch.slice(first, std::min(launch_rows, batch.rows - first));
      const online::ResidentCall call{.activation = context_.network.activation,
                                      .loss = context_.loss(),
                                      .rate = steps.rates[0],
                                      .parameters = parameters_,
                                      .inputs = inputs_of<float>(rows),
                                      .targets = rows.targets,
                                      .scores = rows.scores,
                                      .mailboxes = mailboxes_.data(),
                                      .overflow = overflow_.data(),
                                      .gate = batch.gate};
      cluster_blocks_ > 0
          ? online::cluster::train(context_.network.widths, cluster_blocks_, call, context_.stream)
          : online::train_resident(context_.card, plan_, call, context_.stream);
    }
    return {.rows = batch.rows};
  }

 private:
  const Context& context_;
  online::ResidentPlan plan_;
  Buffer<std::uint32_t> mailboxes_;
  Buffer<float> overflow_;
  int cluster_blocks_;
  float* parameters_ = nullptr;
};

}  // namespace

std::unique_ptr<Learner> make_resident(const EngineSetup& /*setup*/, Platform& platform) {
  return std::make_unique<ResidentLearner>(Context::of(platform));
}

}  // namespace perceptile::cuda
