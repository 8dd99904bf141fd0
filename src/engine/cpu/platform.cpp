#include "engine/cpu/platform.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "engine/abi/step_learner.hpp"
#include "engine/cpu/deform.hpp"
#include "engine/cpu/host_learner.hpp"
#include "engine/cpu/host_machine.hpp"
#include "reference/loss.hpp"
#include "util/memory.hpp"

namespace perceptile::cpu {
namespace {

class CpuPlatform final : public Platform {
 public:
  CpuPlatform(Network network, Recipe recipe, Team team)
      : network_(std::move(network)), recipe_(std::move(recipe)), team_(team) {}

  [[nodiscard]] Team& team() { return team_; }

  [[nodiscard]] std::optional<gemm::Card> card() const override { return std::nullopt; }
  [[nodiscard]] std::shared_ptr<void> enter() const override { return nullptr; }
  [[nodiscard]] const abi::Machine& machine() const override { return *machine_; }

  [[nodiscard]] std::shared_ptr<const void> upload(std::span<const std::byte> bytes) const override {
    return {std::shared_ptr<void>(), bytes.data()};
  }
  void copy(float* to, const float* from, std::size_t count) const override { std::copy_n(from, count, to); }
  void wait() const override {}

  void add_to_mean(const float* parameters, int member, float* means, std::size_t count) const override {
    for (std::size_t i = 0; i < count; ++i) means[i] = reference::next_mean(means[i], parameters[i], member);
  }

  Batch fetch(const LoadedSplit& split, const Presentation& presentation, Index first, Index rows,
              perceptile_type /*type*/, abi::Launcher* launcher) override {
    reserve(rows);
    const View inputs = inputs_.corner(rows, network_.inputs());
    const reference::SampleOrder order = presentation.order(recipe_, split.count);
    Batch batch{.rows = rows,
                .inputs = inputs.data,
                .width = network_.inputs(),
                .pitch = inputs.pitch,
                .targets = labels_,
                .scores = scores_.data(),
                .classes = network_.classes(),
                .losses = losses_.data()};
    if (split.images) {
      const perceptile_deform_args call =
          deform_call(split, recipe_, presentation, first, rows, {inputs.data, inputs.pitch}, labels_.data());
      if (launcher != nullptr && launcher->outside(call) != nullptr) {
        launcher->run(call);
      } else {
        deform(call, presentation.alike, team_);
      }
    } else {
      gather(static_cast<const float*>(split.values.get()), inputs.columns, order, first, rows, inputs.data,
             inputs.pitch);
    }
    // Labels index the scores, so they must not rest on an outside kernel's word.
    if (split.targets.are_labels()) {
      gather(split.targets.labels, 1, order, first, rows, labels_.data(), 1);
    } else {
      targets_.resize(scores_.size());
      gather(split.targets.values, batch.classes, order, first, rows, targets_.data(), batch.classes);
      batch.targets = {targets_.data(), batch.classes};
    }
    return batch;
  }

  void clear_tally() override { tally_ = {}; }
  [[nodiscard]] Tally tally() const override { return tally_; }

  void add_to_tally(const Batch& batch) override {
    for (Index row = 0; row < batch.rows; ++row) {
      const std::span<const float> scores(batch.scores + row * batch.classes, batch.classes);
      tally_.loss += batch.losses[row];
      tally_.finite =
          tally_.finite && std::ranges::all_of(scores, [](float score) { return std::isfinite(score); });
      if (batch.targets.are_labels() &&
          reference::best_class(batch.classes, scores.data()) != batch.targets[row].label)
        ++tally_.errors;
    }
  }

 private:
  template <typename T>
  static void gather(const T* from, Index width, reference::SampleOrder order, Index first, Index rows, T* to,
                     Index pitch) {
    for (Index row = 0; row < rows; ++row)
      std::copy_n(from + order[first + row] * width, width, to + row * pitch);
  }

  void reserve(Index rows) {
    if (rows <= inputs_.rows) return;
    require_memory(static_cast<double>(rows) * (1.0 * network_.inputs() + network_.classes()),
                   fmt::format("a batch of {}", rows));
    labels_.resize(rows);
    losses_.resize(rows);
    scores_.resize(rows * network_.classes());
    inputs_ = Matrix::for_inputs(rows, network_.inputs());
  }

  Network network_;
  Recipe recipe_;
  Team team_;
  std::unique_ptr<abi::Machine> machine_ = make_machine();
  Matrix inputs_;
  std::vector<std::int32_t> labels_;
  std::vector<float> targets_, scores_, losses_;
  Tally tally_;
};

/// `step` with outside kernels: one call through the ABI for each operation, all on the calling thread.
class OutsideLearner final : public abi::StepLearner {
 public:
  OutsideLearner(const abi::Machine& machine, const EngineSetup& setup)
      : StepLearner(machine, setup, round_up<Index>(chunk_rows(setup.network), setup.recipe.batch)),
        net_(setup.network),
        recipe_(setup.recipe) {}

  void prepare(Index rows) override {
    const Index step_rows = std::min<Index>(recipe_.batch, rows);
    const double units = std::accumulate(net_.widths.begin(), net_.widths.end(), 0.0);
    require_memory(static_cast<double>(step_rows) * (4 * units - 3.0 * net_.inputs()),
                   fmt::format("a batch of {}", step_rows));
    StepLearner::prepare(rows);
  }

  // As on a GPU, the losses that a run reports do not rest on an outside kernel's word.
  Trained train(const Batch& batch, const StepRates& steps) override {
    const Trained trained = StepLearner::train(batch, steps);
    std::vector<float> deltas(batch.rows * batch.classes);
    reference::loss_toward(batch.rows, batch.classes, net_.loss, net_.output_activation(),
                           recipe_.label_smoothing, 1.0F, batch.scores, batch.targets, batch.losses,
                           deltas.data());
    return trained;
  }

 private:
  const Network& net_;
  const Recipe& recipe_;
};

Team& team_of(Platform& platform) { return dynamic_cast<CpuPlatform&>(platform).team(); }

}  // namespace

std::unique_ptr<Platform> make_platform(const Network& network, const Recipe& recipe, int threads,
                                        InstructionSet set) {
  return std::make_unique<CpuPlatform>(network, recipe, Team(threads, set));
}

std::unique_ptr<Learner> make_step(const EngineSetup& setup, Platform& platform) {
  if (!setup.kernels.empty()) return std::make_unique<OutsideLearner>(platform.machine(), setup);
  const bool plain = setup.recipe.online() && setup.recipe.optimizer.weight_decay == 0;
  return (plain ? make_online_learner : make_batch_learner)(setup, team_of(platform));
}

std::unique_ptr<Learner> make_sweep(const EngineSetup& setup, Platform& platform) {
  return make_sweep_learner(setup, team_of(platform));
}

}  // namespace perceptile::cpu
