#include "engine/cuda/sweep_learner.hpp"

#include <algorithm>

#include "engine/cuda/costs.hpp"

namespace perceptile::cuda {
namespace {

/// Blocks from one choice of length to the next. While the rival is ahead, a walk only finds out if it still
/// is.
constexpr int blocks_in_walk = 48;
constexpr int blocks_in_probe = 12;

}  // namespace

SweepLearner::SweepLearner(Training& training, double rival_cost)
    : training_(training),
      net_(training),
      costs_(sweep_costs(training.network, training.card)),
      rival_cost_(rival_cost) {}

const SweepLearner::Graphs& SweepLearner::graphs(int length) {
  if (!graphs_.contains(length)) {
    const auto record = [&](int sweeps) {
      return Graph(training_.stream, [&] {
        for (int i = 0; i < sweeps; ++i) net_.enqueue_sweep(length);
      });
    };
    graphs_[length] = {record(1), record(Graphs::sweeps_in_long)};
  }
  return graphs_[length];
}

online::WalkProgress SweepLearner::walk(const online::WalkJob& job, const online::BlockWalk& blocks) {
  const Stream& stream = training_.stream;
  online::WalkProgress now{blocks};
  const online::SweepState start{job, now};
  copy(net_.state(), &start, 1, stream);
  while (!now.walk.done() && now.diverged == 0) {
    // A short last block gets shorter launches. Every block takes two sweeps or more, so these cannot run
    // into it.
    const int left = now.walk.count - now.walk.first;
    const Graphs& replays =
        graphs(*std::ranges::lower_bound(online::block_lengths, std::min(left, blocks.length)));
    int sweeps = 2 * std::max(left / blocks.length, 1) - std::min(now.walk.block_sweeps, 1);
    for (; sweeps >= Graphs::sweeps_in_long; sweeps -= Graphs::sweeps_in_long)
      replays.long_run.launch(stream);
    for (; sweeps > 0; --sweeps) replays.single.launch(stream);
    copy(&now, &net_.state()->progress, 1, stream);
    stream.wait();
    now = now.settled();
  }
  return now;
}

int SweepLearner::train(const Samples& samples, std::span<const float> rates) {
  net_.begin();
  int done = 0;
  while (done < samples.count()) {
    const int length = memory_.length;
    const int wanted = length * (memory_.ahead ? blocks_in_walk : blocks_in_probe);
    const int left = samples.count() - done;
    const online::WalkProgress end =
        walk({.inputs = samples.inputs<__half>().at(done, 0),
              .labels = samples.labels + done,
              .scores = samples.scores.at(done, 0),
              .classes = samples.scores.cols,
              .factor = -rates[0] / delta_scale,
              .decay = online::Decay::of(rates[0], training_.recipe.optimizer.weight_decay)},
             memory_.walk_over(2 * left < 3 * wanted ? left : wanted));
    done += end.walk.first;
    counts_.blocks += end.walk.blocks;
    counts_.sweeps += end.walk.sweeps;
    if (end.diverged != 0) {
      memory_ = {};
      break;
    }
    memory_.learn_from(end.walk, costs_);
    if (end.walk.count < length) continue;
    memory_.ahead = costs_.per_sample(length, online::sweeps_per_length(end.walk)) < rival_cost_;
    if (!memory_.ahead) break;
  }
  net_.end();
  counts_.samples += done;
  training_.steps += done;
  return done;
}

}  // namespace perceptile::cuda
