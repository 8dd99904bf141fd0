#include "engine/cpu/platform.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <numeric>
#include <utility>

#include "engine/abi/step_learner.hpp"
#include "engine/cpu/deform.hpp"
#include "engine/cpu/host_learner.hpp"
#include "engine/cpu/host_machine.hpp"
#include "engine/cpu/loss.hpp"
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
    }
    if (!split.targets.are_labels()) batch.targets = {targets_.data(), batch.classes};
    constexpr Index shuffle_cost = 500;
    for_rows(rows, shuffle_cost + inputs.columns, [&](Interval some) {
      // The samples are known before any is copied, so that the copies' cache misses overlap.
      for (Index row = some.begin; row < some.end; ++row) samples_[row] = order[first + row];
      if (!split.images)
        gather(static_cast<const float*>(split.values.get()), inputs.columns, some, inputs.data,
               inputs.pitch);
      // Labels index the scores, so they must not rest on an outside kernel's word.
      if (split.targets.are_labels()) {
        gather(split.targets.labels, 1, some, labels_.data(), 1);
      } else {
        gather(split.targets.values, batch.classes, some, targets_.data(), batch.classes);
      }
    });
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
      std::atomic<bool> rejected = false;
      for_rows(one.from.rows, one.from.columns, [&](Interval some) {
        reference::Transfer part = one;
        part.from = one.from.slice(some.begin, some.size());
        part.to = one.to.slice(some.begin, some.size());
        if (part.check != reference::Fault::none && first_rejected(part)) rejected = true;
        transfer({&part, 1});
      });
      if (rejected) step_.stop(one.check);
    }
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
    std::atomic<Index> errors = 0;
    std::atomic<bool> finite = true;
    for_rows(batch.rows, row_cost + batch.classes, [&](Interval some) {
      const Batch part = batch.slice(some.begin, some.size());
      if (part.targets.are_labels())
        errors += count_errors(team_.instructions(), scores_of(part), part.targets.labels);
      if (!all_finite({part.scores, static_cast<std::size_t>(part.rows * part.classes)})) finite = false;
    });
    tally_.loss = std::accumulate(batch.losses, batch.losses + batch.rows, tally_.loss);
    tally_.errors += errors;
    tally_.rows += batch.rows;
    tally_.finite = tally_.finite && finite;
    if (!tally_.finite || !std::isfinite(tally_.loss)) step_.stop(reference::Fault::loss);
  }

  void add_loss(const Batch& batch, const Deltas& deltas) override {
    const MatrixView room =
        deltas.values.data != nullptr ? deltas.values : scratch(Scratch::outputs, batch.rows, batch.classes);
    const View all_deltas{static_cast<float*>(room.data), batch.rows, batch.classes, room.stride};
    for_rows(batch.rows, 4 * (row_cost + batch.classes), [&](Interval some) {
      weighted_loss(batch.slice(some.begin, some.size()), all_deltas.with_rows(some));
    });
    add_to_tally(batch);
  }

 private:
  /// Of starting a loop over a row's classes, in floats copied.
  static constexpr Index row_cost = 16;

  static View scores_of(const Batch& batch) {
    return {batch.scores, batch.rows, batch.classes, batch.classes};
  }

  /// Calls `work` on parts of the rows, each of which takes about as long as copying `cost` floats. The whole
  /// team shares them or none does, because OpenMP ends the threads that a smaller team leaves out.
  void for_rows(Index rows, Index cost, auto work) {
    constexpr Index worth_sharing = 1 << 15;
    if (rows * cost < worth_sharing) {
      const FlushSubnormals flush;
      return work(Interval{0, rows});
    }
    team_.run([&](const Worker& worker) {
      worker.for_shares([&](int share) { work(part_of(rows, share, team_.shares())); });
    });
  }

  void weighted_loss(const Batch& batch, View deltas) const {
    if (is_robust(network_.loss)) {
      for (Index row = 0; row < batch.rows; ++row) robust_loss(batch.slice(row, 1), deltas.row(row));
    } else {
      loss(team_.instructions(), network_, recipe_.label_smoothing, scores_of(batch), batch.targets,
           batch.losses, deltas);
    }
    for (Index row = 0; row < batch.rows && batch.weights != nullptr; ++row) {
      batch.losses[row] *= batch.weights[row];
      for (Index k = 0; k < batch.classes; ++k) deltas.row(row)[k] *= batch.weights[row];
    }
  }

  void robust_loss(const Batch& row, float* delta) const {
    *row.losses = 0;
    for (Index k = 0; k < row.classes; ++k) {
      const auto term =
          reference::robust_term(network_.loss, recipe_.huber_delta, row.scores[k] - row.targets.values[k]);
      *row.losses += term.loss;
      delta[k] = term.delta;
    }
  }

  template <typename T>
  void gather(const T* from, Index width, Interval rows, T* to, Index pitch) const {
    for (Index row = rows.begin; row < rows.end; ++row)
      std::copy_n(from + samples_[row] * width, width, to + row * pitch);
  }

  void reserve(Index rows) {
    if (rows <= inputs_.rows) return;
    require_memory(static_cast<double>(rows) * (network_.inputs() + 2.0 * network_.classes()),
                   fmt::format("a batch of {}", rows));
    samples_.resize(rows);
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
  std::vector<std::uint32_t> samples_;  ///< which the rows of a fetch are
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
