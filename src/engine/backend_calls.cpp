// The driver's calls on the caller's matrices and stream.
//
// A caller's graph replays work that the host never sees, so nothing here is left for later: a call that
// changes the weights ends by passing them on to every engine that another call could use.
#include <algorithm>
#include <array>
#include <utility>

#include "engine/backend.hpp"
#include "engine/host_matrix.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

using reference::Fault;
using reference::Transfer;

/// What a graph of the platform's was recorded for, beside the number of rows.
enum class Work : std::uint8_t {
  labels,
  floats,
  weighted_labels,
  weighted_floats,
  forward,
  backward,
  update
};

std::int64_t key_of(Work work, std::int64_t rows) { return rows * 8 + static_cast<int>(work); }

bool is_on_host(ConstMatrixView view) { return view.data != nullptr && view.memory == Memory::host; }

/// The host's values have been checked before the call, but not for the range of fp16.
Fault check_of(ConstMatrixView view, Fault what, perceptile_type staged = PERCEPTILE_FP32) {
  return view.memory == Memory::device || staged == PERCEPTILE_FP16 ? what : Fault::none;
}

const char* cause_of(Fault fault) {
  switch (fault) {
    case Fault::input:
      return "an input is not finite in the net's precision";
    case Fault::label:
      return "a label is not one of the net's classes";
    case Fault::target:
      return "a target is not finite";
    case Fault::weight:
      return "a row's weight is negative or not finite";
    case Fault::gradient:
      return "the gradient is not finite";
    case Fault::none:
    case Fault::loss:
      break;
  }
  return "the outputs or the loss are not finite";
}

}  // namespace

void Backend::open_calls() {
  const auto scope = platform_->enter();
  const EngineSetup wanted = setup();
  const EngineEntry& entry = backprop_engine(wanted);
  const bool fallback_serves = !wanted.card || entry.id == fallback_.id || fallback_.id == Engine::fused;
  if (!fallback_serves && !second_.learner) second_ = {entry.id, entry.make(wanted, *platform_)};
  differentiator_ = fallback_serves ? &fallback_ : &second_;
  // On a GPU, `step` would score over the activations that `backward` needs.
  predictor_ = wanted.card && entry.id == Engine::step ? &scorer() : differentiator_;
  share_weights();
  platform_->wait();
}

void Backend::share_weights() {
  for (Slot* slot : {&fallback_, differentiator_, predictor_}) with_current_weights(*slot);
}

void Backend::allow_for_replays() {
  if (!platform_->was_captured()) return;
  changed_by(fallback_);
  differentiator_->version = predictor_->version = version_;
}

void Backend::throw_any_fault() {
  const Fault fault = platform_->fault();
  if (fault == Fault::none) return;
  platform_->wait();
  platform_->clear_tally();
  const std::string message = std::string(cause_of(fault)) + ", so that step and any after it were skipped";
  if (fault == Fault::loss || fault == Fault::gradient) throw Diverged("training diverged: " + message);
  throw Error(message);
}

void Backend::settle() {
  platform_->wait();
  throw_any_fault();
}

bool Backend::reaches(ConstMatrixView view, const Learner& learner) const {
  return view.memory == platform_->memory() &&
         (view.element == Element::fp32 || view.element == element_of(learner.input().type));
}

void Backend::predict(ConstMatrixView x, MatrixView y, Accuracy accuracy, void* stream) {
  const auto scope = platform_->enter(stream, {x, y});
  const bool exact = !predictor_->learner->can_score(accuracy);
  if (exact) allow_for_replays();
  Learner& learner = with_current_weights(exact ? scorer() : *predictor_);
  const bool reads = reaches(x, learner);
  const bool writes = reaches(y, learner);
  // The CPU's inference checks what it reads, where that costs least.
  if (is_on_host(x) && !reads) require_accepted({.from = x, .check = Fault::input});

  constexpr std::int64_t max_staged = 1 << 24;
  const std::int64_t max_rows = reads && writes ? x.rows : max_staged / (x.columns + y.columns);
  for_even_chunks(x.rows, max_rows, [&](std::int64_t first, std::int64_t rows) {
    ConstMatrixView inputs = x.slice(first, rows);
    if (!reads) {
      const MatrixView staged = platform_->scratch(Scratch::inputs, rows, x.columns);
      platform_->transfer(std::array{Transfer{.from = inputs, .to = staged}});
      inputs = staged;
    }
    const MatrixView outputs =
        writes ? y.slice(first, rows) : platform_->scratch(Scratch::outputs, rows, y.columns);
    learner.predict(inputs, outputs);
    if (!writes) platform_->transfer(std::array{Transfer{.from = outputs, .to = y.slice(first, rows)}});
  });
  if (is_on_host(x) || is_on_host(y)) platform_->wait();
}

Batch Backend::stage(const Examples& examples, std::int64_t first, std::int64_t rows, perceptile_type type,
                     const reference::StepStart* start) {
  const auto& [x, targets, weights] = examples;
  const bool labels = is_integer(targets.element);
  const Memory memory = platform_->memory();
  const StagedBatch staged = platform_->empty_batch(rows, type);
  const MatrixView target_room = labels ? MatrixView{staged.labels, rows, 1, 1, Element::int32, memory}
                                        : staged.batch.scores_like(staged.targets, memory);
  // `sweep` has its own way with a row that overflows, and gets no `start`.
  const perceptile_type gated_type = start != nullptr ? type : PERCEPTILE_FP32;
  const std::array transfers{
      Transfer{x.slice(first, rows), staged.batch.input_view(memory), check_of(x, Fault::input, gated_type)},
      Transfer{targets.slice(first, rows), target_room,
               check_of(targets, labels ? Fault::label : Fault::target), network_.classes()},
      Transfer{weights.slice(first, rows),
               {staged.weights, rows, 1, 1, Element::fp32, memory},
               check_of(weights, Fault::weight)}};
  platform_->begin_step(std::span(transfers).first(weights.data != nullptr ? 3 : 2), start);

  Batch batch = staged.batch;
  batch.targets = labels ? Targets(staged.labels) : Targets(staged.targets, network_.classes());
  batch.weights = weights.data != nullptr ? staged.weights : nullptr;
  return batch;
}

void Backend::finish_step(Backprop& parts, const Batch& batch) {
  if (const float limit = recipe_.optimizer.clip_norm; limit > 0) {
    if (gradient_.size == 0) gradient_ = allocate(parameters_.size);
    parts.gradient(batch, 1, gradient_.data());
    platform_->clip(gradient_.data(), gradient_.size, limit);
  }
  parts.update(batch, platform_->step_state());
}

void Backend::step_in_parts(Backprop& parts, const Batch& batch) {
  const Deltas deltas = parts.deltas(batch.rows);
  parts.forward(batch);
  platform_->add_loss(batch, deltas);
  parts.backward(batch);
  finish_step(parts, batch);
}

reference::StepStart Backend::mean_step(Backprop& parts, std::int64_t rows, float rate) const {
  return {recipe_.optimizer, rate, 1 / (parts.deltas(rows).scale * static_cast<float>(rows))};
}

void Backend::train_self_contained(const Examples& examples, float rate) {
  Learner& learner = with_current_weights(fallback_);
  const StepRates steps{.rows_per_step = recipe_.batch, .rates = {&rate, 1}};
  changed_by(fallback_);
  if (learner.train_in_place(examples, steps)) return;
  // Values on the device are checked on their way in, and a bad one must not stop the steps before its own.
  const bool checks = !is_on_host(examples.x) || !is_on_host(examples.targets) ||
                      (examples.weights.data != nullptr && !is_on_host(examples.weights));
  const std::int64_t at_once = checks ? recipe_.batch : learner.input().max_rows;
  const reference::StepStart uncounted{.optimizer = {}, .steps = 0};
  for (std::int64_t first = 0; first < examples.x.rows; first += at_once) {
    const std::int64_t rows = std::min(at_once, examples.x.rows - first);
    learner.train(stage(examples, first, rows, learner.input().type, checks ? &uncounted : nullptr), steps);
  }
}

void Backend::train(const Examples& examples, float rate, void* stream) {
  const auto scope = platform_->enter(stream, {examples.x, examples.targets, examples.weights});
  throw_any_fault();
  forwarded_.reset();
  const std::int64_t count = examples.x.rows;
  const bool weighted = examples.weights.data != nullptr;
  const bool waits = is_on_host(examples.x) || is_on_host(examples.targets) || is_on_host(examples.weights);
  const bool has_parts = fallback_.learner->backprop() != nullptr;
  if (waits || !has_parts) allow_for_replays();

  const bool is_fused =
      !has_parts || (waits && (adaptive_.learner || fallback_.learner->stops_at_divergence()));
  if (fallback_.learner->is_self_contained()) {
    train_self_contained(examples, rate);
  } else if (recipe_.online() && !weighted && !needs_parts(recipe_) && is_fused) {
    const bool reads_device =
        examples.x.memory == Memory::device || examples.targets.memory == Memory::device;
    const std::int64_t counted = steps_;
    run_engines(count, count, {&rate, 1}, waits ? Caller::net_that_waits : Caller::net,
                [&](std::int64_t first, std::int64_t rows, Learner& learner) {
                  const reference::StepStart start{.optimizer = {}, .steps = rows};
                  const Batch batch =
                      stage(examples, first, rows, learner.input().type, waits ? nullptr : &start);
                  // `sweep` has no gate, and waits anyway.
                  if (fallback_.id == Engine::sweep || (waits && reads_device)) settle();
                  return batch;
                });
    if (!waits) steps_ = counted;  // the device has counted them, as it will for a graph's replays
  } else {
    Slot& slot = has_parts ? fallback_ : scorer();
    Learner& learner = with_current_weights(slot);
    Backprop& parts = *learner.backprop();
    const auto work = static_cast<Work>((is_integer(examples.targets.element) ? 0 : 1) + (weighted ? 2 : 0));
    changed_by(slot);
    for (std::int64_t first = 0; first < count; first += recipe_.batch) {
      const std::int64_t rows = std::min<std::int64_t>(recipe_.batch, count - first);
      const reference::StepStart start = mean_step(parts, rows, rate);
      const Batch batch = stage(examples, first, rows, learner.input().type, &start);
      platform_->replay(key_of(work, rows), [&] { step_in_parts(parts, batch); });
    }
  }
  share_weights();
  if (waits) settle();
}

Tally Backend::take_tally(void* stream) {
  const auto scope = platform_->enter(stream, {});
  settle();
  const Tally sums = platform_->tally();
  platform_->clear_tally();
  return sums;
}

void Backend::forward(ConstMatrixView x, MatrixView y, void* stream) {
  const auto scope = platform_->enter(stream, {x, y});
  forwarded_.reset();
  Batch batch;
  if (x.rows > 0) {
    Learner& learner = with_current_weights(*differentiator_);
    Backprop& parts = *learner.backprop();
    const Memory memory = platform_->memory();
    parts.deltas(x.rows);
    batch = platform_->empty_batch(x.rows, learner.input().type).batch;
    platform_->transfer(
        std::array{Transfer{x, batch.input_view(memory), check_of(x, Fault::input, batch.type)}});
    platform_->replay(key_of(Work::forward, x.rows), [&] { parts.forward(batch); });
    platform_->transfer(std::array{Transfer{batch.scores_like(batch.scores, memory), y}});
  }
  if (is_on_host(x) || is_on_host(y)) platform_->wait();
  forwarded_ = {batch, false};
}

void Backend::backward(ConstMatrixView dy, MatrixView dx, void* stream) {
  if (!forwarded_) throw Error("backward needs a forward since the weights last changed");
  const Batch& batch = forwarded_->batch;
  if (dy.rows != batch.rows) {
    throw Error("'dy' has " + std::to_string(dy.rows) + " rows, but the latest forward had " +
                std::to_string(batch.rows));
  }
  const auto scope = platform_->enter(stream, {dy, dx});
  forwarded_->has_deltas = true;
  forwarded_->on_host = is_on_host(dy);
  if (batch.rows == 0) return;
  Backprop& parts = *differentiator_->learner->backprop();
  const Deltas deltas = parts.deltas(batch.rows);
  platform_->transfer(std::array{Transfer{.from = dy, .to = deltas.values, .scale = deltas.scale}});
  if (network_.layers() > 1)
    platform_->replay(key_of(Work::backward, batch.rows), [&] { parts.backward(batch); });
  if (dx.data != nullptr) {
    const bool writes = reaches(dx, *differentiator_->learner);
    const MatrixView outputs = writes ? dx : platform_->scratch(Scratch::outputs, dx.rows, dx.columns);
    parts.input_gradient(batch, outputs);
    if (!writes) platform_->transfer(std::array{Transfer{outputs, dx}});
  }
  if (is_on_host(dy) || is_on_host(dx)) platform_->wait();
}

const Batch& Backend::batch_with_deltas(const char* call) const {
  if (!forwarded_ || !forwarded_->has_deltas)
    throw Error(std::string(call) + " needs a forward and a backward since the weights last changed");
  return forwarded_->batch;
}

void Backend::update(float rate, void* stream) {
  const Batch batch = batch_with_deltas("update");
  const auto scope = platform_->enter(stream, {});
  throw_any_fault();
  const bool waits = std::exchange(forwarded_, {}).value().on_host;
  if (batch.rows == 0) return;
  Backprop& parts = *differentiator_->learner->backprop();
  const Deltas deltas = parts.deltas(batch.rows);
  const reference::StepStart start{recipe_.optimizer, rate, 1 / deltas.scale};
  platform_->begin_step(
      std::array{Transfer{.from = batch.scores_like(batch.scores, platform_->memory()), .check = Fault::loss},
                 Transfer{.from = deltas.values, .check = Fault::gradient}},
      &start);
  changed_by(*differentiator_);
  platform_->replay(key_of(Work::update, batch.rows), [&] { finish_step(parts, batch); });
  share_weights();
  if (waits) settle();
}

void Backend::gradient(MatrixView flat, void* stream) {
  const Batch& batch = batch_with_deltas("gradient");
  const auto scope = platform_->enter(stream, {flat});
  const auto on_device = [&](const Array& array) {
    return MatrixView{array.data(), 1, flat.columns, flat.columns, Element::fp32, platform_->memory()};
  };
  if (batch.rows == 0) {
    platform_->transfer(std::array{Transfer{.from = on_device(best_), .to = flat, .scale = 0}});
  } else {
    const bool writes = flat.memory == platform_->memory();
    if (!writes && gradient_.size == 0) gradient_ = allocate(parameters_.size);
    Backprop& parts = *differentiator_->learner->backprop();
    parts.gradient(batch, 1 / parts.deltas(batch.rows).scale,
                   writes ? static_cast<float*>(flat.data) : gradient_.data());
    if (!writes) platform_->transfer(std::array{Transfer{on_device(gradient_), flat}});
  }
  if (is_on_host(flat)) platform_->wait();
}

void Backend::set_parameters(ConstMatrixView flat, void* stream) {
  const auto scope = platform_->enter(stream, {flat});
  forwarded_.reset();
  if (moments_.size > 0) fallback_.learner->store(this->flat());
  unstored_ = nullptr;
  platform_->copy(parameters_.data(), static_cast<const float*>(flat.data), parameters_.size);
  ++version_;
  share_weights();
  if (is_on_host(flat)) platform_->wait();
}

}  // namespace perceptile
