#include "engine/backend.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/cpu/platform.hpp"
#include "engine/cuda/platform.hpp"
#include "engine/host_matrix.hpp"
#include "online/block_length.hpp"
#include "perceptile/error.hpp"
#include "reference/optimizer.hpp"
#include "util/memory.hpp"

namespace perceptile {
namespace {

/// The rows of the fallback's first turn in a pass. Each later turn is twice as long, so that probing costs
/// little.
constexpr std::int64_t first_fallback_turn = 4096;

/// Sizes are summed in double because those of an absurd net overflow 64 bits.
void require_room_on_host(const Network& network, const Optimizer& optimizer, bool trains_on_host) {
  const int moments = reference::moment_count(optimizer);
  const int state_arrays = 2 + moments;
  const int engine_arrays = 1 + moments + std::min(moments, 1);  // with the gradient
  // The host always holds a checkpoint. If it trains, it also has the flat arrays and the engine's.
  const int arrays = trains_on_host ? 2 * state_arrays + engine_arrays : state_arrays;
  const auto weights_in = [&](int layer) {
    return static_cast<double>(round_up<std::int64_t>(network.inputs(layer) + std::int64_t{1}, 16)) *
           network.outputs(layer);
  };
  double needed = 0;
  int largest = 0;
  for (int layer = 0; layer < network.layers(); ++layer) {
    needed += arrays * weights_in(layer) * sizeof(float);
    if (weights_in(layer) > weights_in(largest)) largest = layer;
  }
  if (const double limit = memory_limit(); needed > limit) {
    throw Error(
        fmt::format("the net cannot fit in memory: it needs {:g} GB, and there are {:g} GB; its largest "
                    "layer has {} inputs and {} outputs",
                    std::ceil(needed / 1e8) / 10, std::floor(limit / 1e8) / 10, network.inputs(largest),
                    network.outputs(largest)));
  }
}

/// A mini-batch's step has a barrier after each product, and these cost more than a thread gains below about
/// a million multiply-adds of its own. An on-line step gains sooner, from having its weights in more caches.
int useful_threads(const Network& network, const Recipe& recipe, int threads) {
  const double shares = static_cast<double>(network.parameter_count()) * recipe.batch / 1.5e6;
  return recipe.batch == 1 ? threads : static_cast<int>(std::clamp<double>(shares, 1, threads));
}

}  // namespace

std::unique_ptr<Backend> make_backend(const Network& network, const Recipe& recipe, const Device& device) {
  return std::make_unique<Backend>(
      network, recipe,
      device.is_cuda()
          ? cuda::make_platform(network, recipe, device.cuda_index())
          : cpu::make_platform(network, recipe, useful_threads(network, recipe, device.threads()),
                               cpu::best_instruction_set(), device.threads()),
      device.kernels());
}

Backend::Backend(Network network, Recipe recipe, std::unique_ptr<Platform> platform,
                 std::vector<Kernel> kernels)
    : network_(std::move(network)),
      recipe_(std::move(recipe)),
      kernels_(std::move(kernels)),
      platform_(std::move(platform)) {
  EngineSetup wanted = setup();
  require_room_on_host(network_, recipe_.optimizer, !wanted.card);
  const auto [fallback, adaptive] = choose_engines(wanted);

  const auto scope = platform_->enter();
  parameters_ = allocate(network_.parameter_count());
  moments_ = allocate(parameters_.size * reference::moment_count(recipe_.optimizer));
  best_ = allocate(parameters_.size);
  fallback_ = {fallback->id, fallback->make(wanted, *platform_)};
  if (adaptive == nullptr) return;
  wanted.fallback_cost = fallback->cost(wanted);
  try {
    adaptive_ = {adaptive->id, adaptive->make(wanted, *platform_)};
  } catch (const Error&) {
    adaptive_ = {};  // its copies of the weights do not fit, and the fallback can do without it
  }
}

EngineSetup Backend::setup() const {
  return {.network = network_, .recipe = recipe_, .card = platform_->card(), .kernels = kernels_};
}

Backend::Array Backend::allocate(std::size_t size) const {
  return {platform_->machine().allocate(static_cast<std::int64_t>(size * sizeof(float))), size};
}

std::vector<float> Backend::download(const Array& array) const {
  std::vector<float> values(array.size);
  platform_->copy(values.data(), array.data(), array.size);
  platform_->wait();
  return values;
}

void Backend::store_weights() {
  if (unstored_ != nullptr) unstored_->store(flat());
  unstored_ = nullptr;
}

void Backend::changed_by(Slot& slot) {
  slot.version = ++version_;
  unstored_ = slot.learner.get();
}

Learner& Backend::with_current_weights(Slot& slot) {
  if (slot.version != version_) {
    store_weights();
    slot.learner->load(&slot == &scorer_ ? FlatWeights{.parameters = parameters_.data()} : flat());
    slot.version = version_;
  }
  return *slot.learner;
}

void Backend::restore(const BackendState& state) {
  const auto fits = [](const std::vector<float>& saved, const Array& array) {
    return saved.empty() || saved.size() == array.size;
  };
  if (state.parameters.size() != parameters_.size || !fits(state.best, best_) || !fits(state.mean, best_) ||
      !fits(state.moments, moments_))
    throw Error("the saved state does not match the net and its optimiser");

  const auto scope = platform_->enter();
  const auto upload = [&](const std::vector<float>& saved, const Array& array) {
    platform_->copy(array.data(), saved.data(), array.size);
  };
  unstored_ = nullptr;
  ++version_;
  upload(state.parameters, parameters_);
  upload(state.best.empty() ? state.parameters : state.best, best_);
  const std::vector<float> zeros(state.moments.empty() ? moments_.size : 0);
  upload(state.moments.empty() ? zeros : state.moments, moments_);
  mean_ = allocate(state.mean.size());
  upload(state.mean, mean_);
  platform_->wait();
  steps_ = restored_steps_ = state.steps;
  platform_->set_started_steps(state.steps);
  tuned_learner().restore_tuning(state.engine);
}

BackendState Backend::state() {
  const auto scope = platform_->enter();
  allow_for_replays();
  store_weights();
  return {.parameters = download(parameters_),
          .best = download(best_),
          .moments = download(moments_),
          .steps = steps_ + platform_->started_steps() - restored_steps_,
          .engine = tuned_learner().tuning(),
          .mean = download(mean_)};
}

std::vector<float> Backend::parameters(Weights which) {
  const auto scope = platform_->enter();
  allow_for_replays();
  store_weights();
  return download(which == Weights::best ? best_ : parameters_);
}

void Backend::keep_as_best() {
  const auto scope = platform_->enter();
  store_weights();
  platform_->copy(best_.data(), parameters_.data(), best_.size);
}

void Backend::add_to_mean(int count) {
  const auto scope = platform_->enter();
  store_weights();
  if (mean_.size == 0) mean_ = allocate(parameters_.size);
  platform_->add_to_mean(parameters_.data(), count, mean_.data(), mean_.size);
}

void Backend::take_mean() {
  const auto scope = platform_->enter();
  store_weights();  // for the moments
  platform_->copy(parameters_.data(), mean_.data(), mean_.size);
  ++version_;
  platform_->wait();
  mean_ = {};
}

void Backend::require_labels(std::span<const std::int32_t> labels) const {
  require_accepted({.from = on_host(labels.data(), std::ssize(labels)),
                    .check = reference::Fault::label,
                    .classes = network_.classes()});
}

std::unique_ptr<LoadedSplit> Backend::load(const Split& split, bool digits, std::span<const float> targets) {
  const auto scope = platform_->enter();
  auto loaded = std::make_unique<LoadedSplit>();
  if (split.is_table()) {
    const std::vector<float>& inputs = std::get<std::vector<float>>(split.pixels);
    if (inputs.size() != split.count() * network_.inputs())
      throw Error(fmt::format("each target needs a row of {} inputs", network_.inputs()));
    loaded->count = static_cast<std::int64_t>(split.count());
    loaded->values = platform_->upload(std::as_bytes(std::span(inputs)));
  } else {
    if (std::int64_t{recipe_.input.height} * recipe_.input.width != network_.inputs())
      throw Error("the recipe's grid does not match the net's inputs");
    *loaded = LoadedSplit::of_images(split, digits);
    loaded->values =
        std::visit([&](const auto& pixels) { return platform_->upload(std::as_bytes(std::span(pixels))); },
                   split.pixels);
  }
  require_labels(split.labels);
  loaded->label_memory = platform_->upload(std::as_bytes(std::span(split.labels)));
  loaded->targets.labels = static_cast<const std::int32_t*>(loaded->label_memory.get());
  if (targets.empty()) return loaded;
  if (std::cmp_not_equal(targets.size(), loaded->count * network_.classes()))
    throw Error(fmt::format("each row needs {} targets", network_.classes()));
  loaded->target_memory = platform_->upload(std::as_bytes(targets));
  loaded->targets.values = static_cast<const float*>(loaded->target_memory.get());
  loaded->targets.pitch = network_.classes();
  return loaded;
}

PassTotals Backend::train(const LoadedSplit& split, int epoch, std::int64_t first, std::int64_t count,
                          std::span<const float> rates) {
  if (count > 0 && (first < 0 || first + count > split.count))
    throw Error("samples were asked for beyond the end of the split");
  return pass(count, split.count, rates, [&](std::int64_t done, std::int64_t rows, Learner& learner) {
    return platform_->fetch(split, {.epoch = epoch}, first + done, rows, learner.input().type,
                            learner.launcher());
  });
}

PassTotals Backend::train_rows(std::span<const float> inputs, std::span<const std::int32_t> labels,
                               float rate) {
  if (inputs.size() != labels.size() * network_.inputs())
    throw Error(fmt::format("each target needs a row of {} inputs", network_.inputs()));
  require_labels(labels);
  const std::int64_t rows = std::ssize(labels);
  return train_rows({on_host(inputs.data(), rows, network_.inputs()), on_host(labels.data(), rows)}, rate);
}

PassTotals Backend::train_rows(std::span<const float> inputs, std::span<const float> targets, float rate) {
  const std::int64_t rows = std::ssize(inputs) / network_.inputs();
  if (std::ssize(inputs) != rows * network_.inputs() || std::ssize(targets) != rows * network_.classes())
    throw Error(
        fmt::format("each row needs {} inputs and {} targets", network_.inputs(), network_.classes()));
  return train_rows(
      {on_host(inputs.data(), rows, network_.inputs()), on_host(targets.data(), rows, network_.classes())},
      rate);
}

PassTotals Backend::train_rows(const Examples& examples, float rate) {
  return pass(examples.x.rows, examples.x.rows, {&rate, 1},
              [&](std::int64_t first, std::int64_t rows, Learner& learner) {
                return stage(examples, first, rows, learner.input().type, nullptr);
              });
}

PassTotals Backend::pass(std::int64_t count, std::int64_t epoch_rows, std::span<const float> rates,
                         const Fetch& fetch) {
  const auto scope = platform_->enter();
  platform_->clear_tally();
  PassTotals totals = run_engines(count, epoch_rows, rates, Caller::trainer, fetch);
  const Tally sums = platform_->tally();
  // A step that was skipped may have had a finite loss.
  totals.loss = platform_->fault() != reference::Fault::none && std::isfinite(sums.loss) ? NAN : sums.loss;
  totals.errors = sums.errors;
  return totals;
}

Trained Backend::train_in_parts(Backprop& parts, const Batch& batch, const StepRates& steps) {
  steps.for_each_step(batch.rows, [&](Step step) {
    const reference::StepStart start = mean_step(parts, step.rows, step.rate);
    platform_->begin_step({}, &start);
    step_in_parts(parts, batch.slice(step.first, step.rows));
  });
  return {.rows = batch.rows};
}

// The adaptive engine starts each pass, if only to find that it is still the slower. When it gives up, the
// fallback takes a turn, and then it tries again, since a young net soon suits it better.
PassTotals Backend::run_engines(std::int64_t count, std::int64_t epoch_rows, std::span<const float> rates,
                                Caller caller, const Fetch& fetch) {
  if (count <= 0) return {.engine = engine()};
  const std::int64_t batch_size = recipe_.batch;
  if (rates.size() != 1 && (recipe_.online() || std::ssize(rates) != ceil_div(count, batch_size)))
    throw Error("a pass needs one rate, or one for each mini-batch");

  const bool alternates = caller != Caller::net && adaptive_.learner && count >= online::first_block_length;
  Slot* slot = alternates ? &adaptive_ : &fallback_;
  std::int64_t turn = first_fallback_turn;
  PassTotals totals;
  for (std::int64_t done = 0; done < count;) {
    Learner& learner = with_current_weights(*slot);
    if (done == 0) learner.prepare(epoch_rows);
    const bool stands_in = alternates && slot == &fallback_;
    const std::int64_t rows = std::min({count - done, learner.input().max_rows, stands_in ? turn : count});
    const Batch batch = fetch(done, rows, learner);
    const StepRates steps{.rows_per_step = batch_size,
                          .rates = rates.size() == 1 ? rates : rates.subspan(done / batch_size),
                          .steps_before = steps_};

    changed_by(*slot);
    const bool needs_gate =
        caller != Caller::trainer && slot->id == Engine::step && !learner.stops_at_divergence();
    const bool in_parts = !learner.is_self_contained() && (needs_parts(recipe_) || needs_gate);
    const Trained trained =
        in_parts ? train_in_parts(*learner.backprop(), batch, steps) : learner.train(batch, steps);
    if (!in_parts && !learner.is_self_contained()) {
      platform_->add_to_tally(batch.slice(0, trained.rows));
      steps_ += ceil_div(trained.rows, batch_size);
    }
    done += trained.rows;
    totals.swept_samples += slot->id == Engine::sweep ? trained.rows : 0;
    totals.blocks += trained.blocks;
    totals.sweeps += trained.sweeps;

    if (stands_in) {
      slot = &adaptive_;
      turn = 2 * rows;
    } else if (trained.rows < rows) {
      if (slot == &fallback_) throw Diverged("training diverged: a single sample overflows");
      slot = &fallback_;
    }
  }
  totals.engine = 2 * totals.swept_samples > count ? Engine::sweep : fallback_.id;
  return totals;
}

Backend::Slot& Backend::scorer() {
  if (!scorer_.learner) {
    EngineSetup built_in = setup();
    built_in.kernels = {};
    scorer_.learner = step_engine(built_in).make(built_in, *platform_);
  }
  return scorer_;
}

Learner& Backend::scorer_for(Weights which, Accuracy accuracy) {
  Slot& leader = adaptive_leads() ? adaptive_ : fallback_;
  if (which == Weights::current && leader.learner->can_score(accuracy)) return with_current_weights(leader);
  if (which == Weights::current) return with_current_weights(scorer());
  scorer().version = -1;
  scorer_.learner->load({.parameters = best_.data()});
  return *scorer_.learner;
}

/// Calls `use(first, batch)` when the scores of the samples from `first` on are under way.
template <typename Use>
void Backend::score_batches(const LoadedSplit& split, const Presentation& presentation, Learner& scorer,
                            Use use) {
  const Learner::Input input = scorer.input();
  for (std::int64_t first = 0; first < split.count; first += input.max_rows) {
    const Batch batch = platform_->fetch(split, presentation, first,
                                         std::min(input.max_rows, split.count - first), input.type, nullptr);
    scorer.score(batch);
    use(first, batch);
  }
}

std::vector<float> Backend::all_scores(const LoadedSplit& split, const Presentation& presentation,
                                       Weights which, Accuracy accuracy) {
  const auto scope = platform_->enter();
  const std::size_t classes = network_.classes();
  std::vector<float> result;
  score_batches(split, presentation, scorer_for(which, accuracy),
                [&](std::int64_t first, const Batch& batch) {
                  result.resize(split.count * classes);  // while a GPU works
                  platform_->copy(&result[first * classes], batch.scores, batch.rows * classes);
                });
  platform_->wait();
  return result;
}

std::vector<float> Backend::scores(const LoadedSplit& split, Weights which, Accuracy accuracy) {
  return all_scores(split, {}, which, accuracy);
}

std::vector<float> Backend::deformed_scores(const LoadedSplit& split, int epoch, Accuracy accuracy) {
  return all_scores(split, {.epoch = epoch, .alike = true}, Weights::current, accuracy);
}

Tally Backend::tally(const LoadedSplit& split, Accuracy accuracy) {
  const auto scope = platform_->enter();
  platform_->clear_tally();
  score_batches(split, {}, scorer_for(Weights::current, accuracy),
                [&](std::int64_t /*first*/, const Batch& batch) { platform_->add_loss(batch, {}); });
  return platform_->tally();
}

}  // namespace perceptile
