#include "cuda/sweep_learner.hpp"

#include "cuda/costs.hpp"

namespace perceptile::cuda {
namespace {

constexpr int longest = online::block_lengths.back();
static_assert(longest <= TensorNet<__half>::least_rows);

/// Blocks from one choice of length to the next. While the rival is ahead, a walk only finds out if it still
/// is.
constexpr int blocks_in_walk = 48;
constexpr int blocks_in_probe = 12;

}  // namespace

SweepLearner::SweepLearner(Training& training, double rival_cost)
    : training_(training),
      net_(training),
      costs_(sweep_costs(training.network, training.card)),
      rival_cost_(rival_cost),
      state_(1, training.stream),
      block_(longest, training.network.inputs(), pitch_for(training.network.inputs()), training.stream),
      scores_(longest, training.network.classes(), training.network.classes(), training.stream),
      previous_(longest, training.network.classes(), training.network.classes(), training.stream) {
  net_.begin(longest);  // so that a lack of memory shows now
  for (int layer = 0; layer < net_.layers(); ++layer) {
    input_grams_.emplace_back(longest, longest, longest, training.stream);
    if (layer > 0) delta_grams_.emplace_back(longest, longest, longest, training.stream);
  }
}

// Both `low` terms use the Gram matrices of the sweep before. The fixed point is the same, and all of them
// can then be made in one launch, instead of one between every two layers.
void SweepLearner::enqueue_sweep(int length) {
  online::SweepState* state = state_.data();
  const gemm::Factor factor{.on_device = &state->factor};
  const int last = net_.layers() - 1;
  std::vector<gemm::Product<gemm::LowerGram<__half>>> grams;
  const auto gram_of = [&](Global<const __half> rows, const Matrix<__half>& storage) {
    const Global<__half> gram = storage.top(length).with_cols(length);
    grams.push_back({rows, rows, {{}, gram, factor}});
    return gram;
  };

  net_.bind(block_.top(length), scores_.top(length));
  online::fetch_block(state, block_.top(length), training_.stream);
  for (int layer = 0; layer <= last; ++layer) {
    auto product = net_.forward(layer);
    product.correction = {
        gram_of(net_.input(layer), input_grams_[layer]), net_.delta(layer), {&state->correct_forward}};
    net_.launch(product);
  }
  online::judge_sweep({state, training_.loss(), training_.recipe.sweep_tolerance, delta_scale,
                       scores_.top(length), previous_.data(), net_.delta(last)},
                      training_.stream);
  for (int layer = last; layer > 0; --layer) {
    auto product = net_.backward(layer);
    product.epilogue.gate = &state->commit;
    product.correction = {gram_of(net_.delta(layer), delta_grams_[layer - 1]),
                          net_.input(layer).with_cols(product.b.cols),
                          {&state->correct_backward}};
    net_.launch(product);
  }
  net_.launch(grams, {&state->make_grams});
  // The factor holds the rate and its sign.
  net_.launch(net_.updates(factor, {.keep = 1, .rate = -1, .beta1 = 0, .beta2 = 0, .epsilon = 0}),
              {&state->commit});
}

const SweepLearner::Graphs& SweepLearner::graphs(int length) {
  if (!graphs_.contains(length)) {
    const auto record = [&](int sweeps) {
      return Graph(training_.stream, [&] {
        for (int i = 0; i < sweeps; ++i) enqueue_sweep(length);
      });
    };
    graphs_[length] = {record(1), record(Graphs::sweeps_in_long)};
  }
  return graphs_[length];
}

online::SweepState SweepLearner::walk(online::SweepState state) {
  const Stream& stream = training_.stream;
  const Graphs& replays = graphs(state.walk.length);
  copy(state_.data(), &state, 1, stream);
  while (!state.walk.done() && state.diverged == 0) {
    // Every block takes two sweeps or more, so these cannot run past the end.
    int sweeps = 2 * ceil_div(state.walk.count - state.walk.first, state.walk.length) -
                 std::min(state.walk.block_sweeps, 1);
    for (; sweeps >= Graphs::sweeps_in_long; sweeps -= Graphs::sweeps_in_long)
      replays.long_run.launch(stream);
    for (; sweeps > 0; --sweeps) replays.single.launch(stream);
    copy(&state, state_.data(), 1, stream);
    stream.wait();
    state = state.settled();
  }
  return state;
}

int SweepLearner::train(const Samples& samples, std::span<const float> rates) {
  net_.begin(longest);
  int done = 0;
  while (done < samples.count()) {
    const int length = memory_.length;
    const int wanted = length * (memory_.ahead ? blocks_in_walk : blocks_in_probe);
    const int left = samples.count() - done;
    const online::SweepState state =
        walk({.walk = online::BlockWalk::over(2 * left < 3 * wanted ? left : wanted, length),
              .inputs = samples.inputs<__half>().at(done, 0),
              .labels = samples.labels + done,
              .scores = samples.scores.at(done, 0),
              .factor = -rates[0] / delta_scale});
    done += state.walk.first;
    counts_.blocks += state.walk.blocks;
    counts_.sweeps += state.walk.sweeps;
    if (state.diverged != 0) {
      memory_ = {};
      break;
    }
    if (state.walk.count < length) continue;  // too few to learn from
    memory_.length = online::next_length(state.walk, costs_);
    memory_.ahead = costs_.per_sample(length, online::sweeps_per_length(state.walk)) < rival_cost_;
    if (!memory_.ahead) break;
  }
  net_.end();
  counts_.samples += done;
  training_.steps += done;
  return done;
}

}  // namespace perceptile::cuda
