#include "engine/cpu/cpu_backend.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "engine/abi/deformation.hpp"
#include "engine/cpu/deform.hpp"
#include "engine/cpu/learner.hpp"
#include "engine/cpu/outside_learner.hpp"
#include "engine/cpu/pass.hpp"
#include "perceptile/error.hpp"
#include "reference/loss.hpp"
#include "reference/optimizer.hpp"
#include "util/memory.hpp"

namespace perceptile::cpu {
namespace {

/// The images stay where they are.
struct HostSplit final : LoadedSplit {
  HostSplit(const Split& source, bool are_digits) : split(&source), digits(are_digits) {}

  [[nodiscard]] abi::Images images() const {
    return {std::visit([](const auto& pixels) -> const void* { return pixels.data(); }, split->pixels),
            std::holds_alternative<std::vector<float>>(split->pixels) ? PERCEPTILE_FP32 : PERCEPTILE_UINT8,
            split->labels.data(),
            std::ssize(split->labels),
            split->height,
            split->width,
            digits};
  }

  const Split* split;
  bool digits;
};

void check_labels(std::span<const std::int32_t> labels, int classes) {
  for (const std::int32_t label : labels) {
    if (label < 0 || label >= classes) {
      throw Error("label " + std::to_string(label) + " is not one of the net's " + std::to_string(classes) +
                  " classes");
    }
  }
}

std::unique_ptr<Learner> make_learner(const Network& net, const Recipe& recipe, Team& team) {
  if (recipe.engine == Engine::sweep) return make_sweep_learner(net, recipe, team);
  const bool plain = recipe.online() && recipe.optimizer.weight_decay == 0;
  return plain ? make_online_learner(net, recipe, team) : make_batch_learner(net, recipe, team);
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(Network net, Recipe recipe, Team team, const std::vector<Kernel>& kernels)
      : net_(std::move(net)), recipe_(std::move(recipe)), team_(team), best_(zero_layers(net_)) {
    learned_.weights = zero_layers(net_);
    learned_.moments.resize(reference::moment_count(recipe_.optimizer));
    if (!kernels.empty()) outside_.emplace(net_, recipe_, kernels);
  }

  void restore(const BackendState& state) override {
    const std::size_t count = net_.parameter_count();
    if (state.parameters.size() != count || (!state.best.empty() && state.best.size() != count) ||
        (!state.mean.empty() && state.mean.size() != count) ||
        (!state.moments.empty() && state.moments.size() != count * learned_.moments.size())) {
      throw Error("the saved state does not match the net and its optimiser");
    }
    read_flat(net_, state.parameters, learned_.weights);
    read_flat(net_, state.best.empty() ? state.parameters : state.best, best_);
    for (std::size_t i = 0; i < learned_.moments.size(); ++i) {
      learned_.moments[i] = zero_layers(net_);
      if (!state.moments.empty())
        read_flat(net_, std::span(state.moments).subspan(i * count), learned_.moments[i]);
    }
    learned_.steps = state.steps;
    learned_.engine = state.engine;
    mean_ = state.mean;
  }

  BackendState state() override {
    BackendState state{.parameters = parameters(Weights::current),
                       .best = parameters(Weights::best),
                       .moments = {},
                       .steps = learned_.steps,
                       .engine = learned_.engine,
                       .mean = mean_};
    for (const Layers& moment : learned_.moments) append_flat(net_, moment, state.moments);
    return state;
  }

  std::vector<float> parameters(Weights which) override {
    std::vector<float> flat;
    append_flat(net_, layers(which), flat);
    return flat;
  }

  void keep_as_best() override {
    for (int layer = 0; layer < net_.layers(); ++layer) copy(learned_.weights[layer], best_[layer]);
  }

  void add_to_mean(int count) override {
    const std::vector<float> weights = parameters(Weights::current);
    mean_.resize(weights.size());
    for (std::size_t i = 0; i < mean_.size(); ++i)
      mean_[i] = reference::next_mean(mean_[i], weights[i], count);
  }

  void take_mean() override { read_flat(net_, std::exchange(mean_, {}), learned_.weights); }

  [[nodiscard]] Engine engine() const override {
    return recipe_.engine == Engine::sweep ? Engine::sweep : Engine::step;
  }

  std::unique_ptr<LoadedSplit> load(const Split& split, bool digits) override {
    return std::make_unique<HostSplit>(split, digits);
  }

  PassTotals train(const LoadedSplit& split, int epoch, std::int64_t first, std::int64_t count,
                   std::span<const float> rates) override {
    const auto& host = dynamic_cast<const HostSplit&>(split);
    const Epoch order{host.split, &recipe_, epoch, host.digits};
    const auto fetch = [&](Index position, View inputs, std::int32_t* labels) {
      const perceptile_deform_args call =
          abi::deform_call(host.images(), recipe_, {recipe_.input, epoch}, first + position, inputs.rows,
                           {inputs.data, inputs.pitch}, labels);
      if (outside_ && outside_->launcher().outside(call) != nullptr) {
        outside_->launcher().run(call);
      } else {
        deform(order, first + position, inputs, team_);
        for (Index row = 0; row < inputs.rows; ++row) {
          labels[row] = host.split->labels[order.sample(first + position + row)];
        }
      }
      check_labels({labels, labels + inputs.rows}, net_.classes());
    };
    if (outside_) outside_->expect(std::ssize(host.split->labels));
    return learn({count, fetch}, rates);
  }

  PassTotals train_rows(std::span<const float> inputs, std::span<const std::int32_t> labels,
                        float rate) override {
    if (inputs.size() != labels.size() * net_.inputs()) {
      throw Error("each label needs a row of " + std::to_string(net_.inputs()) + " inputs");
    }
    check_labels(labels, net_.classes());
    const auto fetch = [&](Index first, View to, std::int32_t* to_labels) {
      for (Index row = 0; row < to.rows; ++row)
        std::copy_n(&inputs[(first + row) * to.columns], to.columns, to.row(row));
      std::copy_n(&labels[first], to.rows, to_labels);
    };
    return learn({std::ssize(labels), fetch}, {&rate, 1});
  }

  std::vector<float> scores(const LoadedSplit& split, Weights which, Accuracy /*accuracy*/) override {
    Recipe untouched = recipe_;
    untouched.shuffle = false;
    untouched.deformation.enabled = false;
    return scores_of({dynamic_cast<const HostSplit&>(split).split, &untouched, 0, false}, which);
  }

  std::vector<float> deformed_scores(const LoadedSplit& split, int epoch) override {
    return scores_of({.split = dynamic_cast<const HostSplit&>(split).split,
                      .recipe = &recipe_,
                      .number = epoch,
                      .digits = false,
                      .alike = true},
                     Weights::current);
  }

  std::optional<std::int64_t> errors(const LoadedSplit& split, Accuracy accuracy) override {
    const std::vector<float> all = scores(split, Weights::current, accuracy);
    if (!std::ranges::all_of(all, [](float score) { return std::isfinite(score); })) return std::nullopt;
    std::int64_t wrong = 0;
    for (const float* row = all.data();
         const std::int32_t label : dynamic_cast<const HostSplit&>(split).split->labels) {
      wrong += reference::best_class(net_.classes(), row) == label ? 0 : 1;
      row += net_.classes();
    }
    return wrong;
  }

 private:
  [[nodiscard]] const Layers& layers(Weights which) const {
    return which == Weights::best ? best_ : learned_.weights;
  }

  std::vector<float> scores_of(const Epoch& order, Weights which) {
    const Samples samples{
        std::ssize(order.split->labels),
        [&](Index first, View inputs, std::int32_t* /*labels*/) { deform(order, first, inputs, team_); }};

    const Index classes = net_.classes();
    std::vector<float> all(samples.count * classes);
    Pass pass(net_, 0, std::min(chunk_rows(net_), samples.count), team_);
    const SerialBlas serial;
    for (Index first = 0; first < samples.count; first += pass.capacity()) {
      const Interval rows{0, std::min(pass.capacity(), samples.count - first)};
      pass.fetch(samples, first, rows.size());
      team_.run([&](const Worker& worker) { pass.forward(worker, layers(which), rows); });
      copy(pass.scores(rows), {&all[first * classes], rows.size(), classes, classes});
    }
    return all;
  }

  PassTotals learn(const Samples& samples, std::span<const float> rates) {
    if (samples.count <= 0) return {.engine = engine()};
    const bool rate_per_step =
        !recipe_.online() && std::ssize(rates) == ceil_div<Index>(samples.count, recipe_.batch);
    if (rates.size() != 1 && !rate_per_step) throw Error("a pass needs one rate, or one for each mini-batch");
    if (outside_) return outside_->train(learned_, samples, rates);
    if (!learner_) learner_ = make_learner(net_, recipe_, team_);
    return learner_->train(learned_, samples, rates);
  }

  Network net_;
  Recipe recipe_;
  Team team_;
  Learned learned_;
  Layers best_;
  std::vector<float> mean_;
  std::unique_ptr<Learner> learner_;       ///< not made for a back end that only scores
  std::optional<OutsideLearner> outside_;  ///< takes its place if there are outside kernels
};

/// The current and best weights and the moments, each once here and once in a checkpoint, and the gradient.
double floats_needed(const Network& net, const Optimizer& optimizer) {
  double padded = 0;
  for (int layer = 0; layer < net.layers(); ++layer) {
    padded += static_cast<double>(round_up(Index{net.inputs(layer)} + 1, line)) * net.outputs(layer);
  }
  const int moments = reference::moment_count(optimizer);
  return padded * (2 * (2 + moments) + (moments > 0 ? 1 : 0));
}

}  // namespace

std::unique_ptr<Backend> make_backend(const Network& network, const Recipe& recipe, int threads,
                                      InstructionSet set, const std::vector<Kernel>& kernels) {
  if (recipe.engine == Engine::resident || recipe.engine == Engine::batch) {
    throw Error(std::string("the engine ") + (recipe.engine == Engine::resident ? "resident" : "batch") +
                " needs a GPU; on the CPU choose auto, step or sweep");
  }
  if (recipe.engine == Engine::sweep && !recipe.online()) {
    throw Error("the engine sweep needs on-line SGD: a batch of 1 and no momentum");
  }
  require_memory(floats_needed(network, recipe.optimizer), "the net");
  return std::make_unique<CpuBackend>(network, recipe, Team(threads, set), kernels);
}

std::string instruction_set() { return name_of(best_instruction_set()); }

}  // namespace perceptile::cpu
