// Mini-batches under any optimiser. The share that forms a tile of the gradient applies it at once, from its
// cache.

#include <algorithm>
#include <optional>

#include "engine/cpu/learner.hpp"
#include "engine/cpu/pass.hpp"
#include "reference/optimizer.hpp"

namespace perceptile::cpu {
namespace {

using Constants = reference::StepConstants<float>;

class BatchLearner final : public Learner {
 public:
  BatchLearner(const Network& net, const Recipe& recipe, Team& team)
      : net_(net),
        recipe_(recipe),
        team_(team),
        gradient_(reference::moment_count(recipe.optimizer) > 0 ? zero_layers(net) : Layers{}) {}

  PassTotals train(Learned& learned, const Samples& samples, std::span<const float> rates) override {
    const Index batch = recipe_.batch;
    const Index chunk = std::min(round_up(chunk_rows(net_), batch), samples.count);
    if (!pass_ || pass_->capacity() < chunk) pass_.emplace(net_, recipe_.label_smoothing, chunk, team_);
    Pass& pass = *pass_;

    const SerialBlas serial;
    PassTotals totals;
    for (Index first = 0; first < samples.count; first += chunk) {
      const Index count = std::min(chunk, samples.count - first);
      pass.fetch(samples, first, count);
      team_.run([&](const Worker& worker) {
        for (Index begin = 0; begin < count; begin += batch) {
          const Index step = (first + begin) / batch;
          const Interval rows = Interval{begin, begin + batch}.below(count);
          pass.forward(worker, learned.weights, rows);
          pass.judge(worker, rows);
          pass.backward(worker, learned.weights, rows);
          const Constants constants = reference::step_constants<float>(
              recipe_.optimizer, rates[rates.size() == 1 ? 0 : step], learned.steps + step + 1);
          worker.for_shares([&](int share) {
            for (int layer = 0; layer < net_.layers(); ++layer)
              update(pass, rows, constants, layer, share, learned);
          });
          worker.meet();
        }
      });
      pass.add_to(totals, {0, count});
    }
    learned.steps += ceil_div(samples.count, batch);
    return totals;
  }

 private:
  void update(const Pass& pass, Interval rows, Constants constants, int layer, int share,
              Learned& learned) const {
    const Tile tile =
        tile_of(learned.weights[layer].rows, learned.weights[layer].columns, share, team_.shares());
    const View weights = tile.of(learned.weights[layer]);
    const float mean = 1 / static_cast<float>(rows.size());
    if (learned.moments.empty()) {
      pass.add_gradient(layer, rows, tile, -constants.rate * mean, constants.keep, weights);
      return;
    }

    const View gradient = tile.of(gradient_[layer]);
    pass.add_gradient(layer, rows, tile, mean, 0, gradient);
    const View first = tile.of(learned.moments.front()[layer]);
    const View second = tile.of(learned.moments.back()[layer]);
    const auto for_each_parameter = [&](auto step) {
      vectorised(team_.instructions(), [=](auto /*lanes*/) {
        for (Index row = 0; row < weights.rows; ++row) {
#pragma omp simd
          for (Index i = 0; i < weights.columns; ++i) step(row * weights.pitch + i);
        }
      });
    };
    if (recipe_.optimizer.kind == Optimizer::Kind::adamw) {
      for_each_parameter([=](Index i) {
        reference::adamw_step(constants, gradient.data[i], weights.data[i], first.data[i], second.data[i]);
      });
    } else {
      for_each_parameter([=](Index i) {
        reference::momentum_step(constants, gradient.data[i], weights.data[i], first.data[i]);
      });
    }
  }

  Network net_;
  Recipe recipe_;
  Team& team_;
  Layers gradient_;  ///< plain SGD needs none
  std::optional<Pass>
      pass_;  ///< sized by the first pass, since the recipe's batch may be far larger than the data
};

}  // namespace

std::unique_ptr<Learner> make_batch_learner(const Network& net, const Recipe& recipe, Team& team) {
  return std::make_unique<BatchLearner>(net, recipe, team);
}

}  // namespace perceptile::cpu
