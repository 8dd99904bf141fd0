#include "engine/cpu/platform.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "engine/abi/step_learner.hpp"
#include "engine/cpu/deform.hpp"
#include "engine/cpu/host_learner.hpp"
#include "engine/cpu/host_machine.hpp"
#include "engine/host_matrix.hpp"
#include "reference/loss.hpp"
#include "util/finite.hpp"
#include "util/memory.hpp"

namespace perceptile::cpu {
namespace {

class CpuPlatform final : public Platform {
 public:
  CpuPlatform(Network network, Recipe recipe, Team team)
      : network_(std::move(network)), recipe_(std::move(recipe)), team_(team) {
    step_.fault = &fault_;
  }

  [[nodiscard]] Team& team() { return team_; }

  [[nodiscard]] std::optional<gemm::Card> card() const override { return std::nullopt; }
  [[nodiscard]] std::shared_ptr<void> enter() const override { return nullptr; }
  [[nodiscard]] std::shared_ptr<void> enter(void* /*stream*/,
                                            std::initializer_list<ConstMatrixView> views) override {
    for (const ConstMatrixView& view : views) require_reachable(view);
    return nullptr;
  }
  void require_reachable(ConstMatrixView view) const override {
    if (view.memory == Memory::device) throw Error("a matrix is on a GPU, but the net is on the CPU");
  }
  [[nodiscard]] Memory memory() const override { return Memory::host; }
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
    Batch batch = empty_batch(rows, PERCEPTILE_FP32).batch;
    const View inputs = inputs_.corner(rows, network_.inputs());
    const reference::SampleOrder order = presentation.order(recipe_, split.count);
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
      gather(split.targets.values, batch.classes, order, first, rows, targets_.data(), batch.classes);
      batch.targets = {targets_.data(), batch.classes};
    }
    return batch;
  }

  StagedBatch empty_batch(Index rows, perceptile_type /*type*/) override {
    reserve(rows);
    return {.batch = {.rows = rows,
                      .inputs = inputs_.data,
                      .width = network_.inputs(),
                      .pitch = inputs_.pitch,
                      .targets = labels_,
                      .scores = scores_.data(),
                      .classes = network_.classes(),
                      .losses = losses_.data()},
            .labels = labels_.data(),
            .targets = targets_.data(),
            .weights = weights_.data()};
  }

  MatrixView scratch(Scratch which, Index rows, Index columns) override {
    thread_local std::array<std::vector<float>, 2> buffers;  // since many threads may predict at once
    std::vector<float>& buffer = buffers[static_cast<int>(which)];
    buffer.resize(rows * columns);
    return on_host(buffer.data(), rows, columns);
  }

  void transfer(std::span<const reference::Transfer> transfers) override {
    for (const reference::Transfer& one : transfers) {
      if (one.to.data != nullptr) convert_on_host(one);
    }
  }

  void begin_step(std::span<const reference::Transfer> transfers,
                  const reference::StepStart* start) override {
    if (start != nullptr) start->apply(step_);
    for (const reference::Transfer& one : transfers) {
      if (one.check != reference::Fault::none && first_rejected(one)) step_.stop(one.check);
    }
    transfer(transfers);
  }

  void clip(const float* gradient, std::size_t count, float limit) override {
    double squares = 0;
#pragma omp simd reduction(+ : squares)
    for (std::size_t i = 0; i < count; ++i) squares += double{gradient[i]} * gradient[i];
    reference::clip_step(squares, limit, step_);
  }

  [[nodiscard]] const reference::StepState* step_state() const override { return &step_; }
  [[nodiscard]] Index started_steps() const override { return step_.steps; }
  void set_started_steps(Index steps) override { step_.steps = steps; }
  [[nodiscard]] reference::Fault fault() const override { return fault_; }

  void clear_tally() override {
    tally_ = {};
    step_.reopen();
    fault_ = reference::Fault::none;
  }
  [[nodiscard]] Tally tally() const override { return tally_; }

  void add_to_tally(const Batch& batch) override {
    for (Index row = 0; row < batch.rows; ++row) {
      tally_.loss += batch.losses[row];
      if (batch.targets.are_labels() &&
          reference::best_class(batch.classes, batch.scores + row * batch.classes) !=
              batch.targets[row].label)
        ++tally_.errors;
    }
    tally_.rows += batch.rows;
    tally_.finite =
        tally_.finite && all_finite({batch.scores, static_cast<std::size_t>(batch.rows * batch.classes)});
    if (!tally_.finite || !std::isfinite(tally_.loss)) step_.stop(reference::Fault::loss);
  }

  void add_loss(const Batch& batch, const Deltas& deltas) override {
    const MatrixView room =
        deltas.values.data != nullptr ? deltas.values : scratch(Scratch::outputs, batch.rows, batch.classes);
    constexpr Index outputs_for_a_thread = 2048;
    Team team(static_cast<int>(
        std::clamp<Index>(batch.rows * batch.classes / outputs_for_a_thread, 1, team_.inference_threads())));
    team.run([&](const Worker& worker) {
      worker.for_shares([&](int share) {
        const Interval rows = part_of(batch.rows, share, team.shares());
        for (Index row = rows.begin; row < rows.end; ++row)
          row_loss(batch.slice(row, 1), static_cast<float*>(room.slice(row, 1).data));
      });
    });
    add_to_tally(batch);
  }

 private:
  void row_loss(const Batch& row, float* delta) const {
    const float weight = row.weights != nullptr ? *row.weights : 1;
    float loss = 0;
    if (is_robust(network_.loss)) {
      for (Index k = 0; k < row.classes; ++k) {
        const auto term =
            reference::robust_term(network_.loss, recipe_.huber_delta, row.scores[k] - row.targets.values[k]);
        loss += term.loss;
        delta[k] = weight * term.delta;
      }
    } else {
      reference::loss_toward(1, row.classes, network_.loss, network_.output_activation(),
                             recipe_.label_smoothing, weight, row.scores, row.targets, &loss, delta);
    }
    *row.losses = weight * loss;
  }

  template <typename T>
  static void gather(const T* from, Index width, reference::SampleOrder order, Index first, Index rows, T* to,
                     Index pitch) {
    for (Index row = 0; row < rows; ++row)
      std::copy_n(from + order[first + row] * width, width, to + row * pitch);
  }

  void reserve(Index rows) {
    if (rows <= inputs_.rows) return;
    require_memory(static_cast<double>(rows) * (network_.inputs() + 2.0 * network_.classes()),
                   fmt::format("a batch of {}", rows));
    labels_.resize(rows);
    losses_.resize(rows);
    weights_.resize(rows);
    scores_.resize(rows * network_.classes());
    targets_.resize(scores_.size());
    inputs_ = Matrix::for_inputs(rows, network_.inputs());
  }

  Network network_;
  Recipe recipe_;
  Team team_;
  std::unique_ptr<abi::Machine> machine_ = make_machine();
  Matrix inputs_;
  std::vector<std::int32_t> labels_;
  std::vector<float> targets_, weights_, scores_, losses_;
  Tally tally_;
  reference::Fault fault_ = reference::Fault::none;
  reference::StepState step_;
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
                                        InstructionSet set, int inference_threads) {
  return std::make_unique<CpuPlatform>(network, recipe, Team(threads, set, inference_threads));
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
