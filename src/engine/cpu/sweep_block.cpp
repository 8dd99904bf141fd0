#include "engine/cpu/sweep_block.hpp"

#include <algorithm>
#include <limits>

namespace perceptile::cpu {
namespace {

using online::BlockWalk;
using online::Verdict;

/// Triangular products go strip by strip, which skips most of what is above the diagonal.
template <typename Work>
void for_strips(Interval rows, const Work& work) {
  constexpr Index strip = 64;
  for (Index begin = rows.begin; begin < rows.end; begin += strip)
    work(Interval{begin, begin + strip}.below(rows.end));
}

}  // namespace

SweepBlock::SweepBlock(const Network& net, const Recipe& recipe, Index capacity, Team& team)
    : team_(team),
      last_(net.layers() - 1),
      weight_decay_(recipe.optimizer.weight_decay),
      rule_(online::StopRule::of(net, recipe, std::numeric_limits<float>::epsilon())),
      pass_(net, recipe.label_smoothing, capacity, team),
      solve_(net, recipe.label_smoothing, capacity, team),
      first_product_(capacity, net.outputs(0)),
      first_gram_(capacity, capacity),
      hidden_gram_(capacity, capacity),
      gram_(capacity, capacity) {}

Verdict SweepBlock::converge(BlockWalk& walk, const Layers& weights, float rate) {
  rows_ = {0, walk.rows};
  rate_ = rate;
  decay_ = online::Decay::of(rate, weight_decay_);
  for (;;) {
    // A backward pass waits until the verdict shows that something will use it.
    team_.run([&](const Worker& worker) {
      if (walk.block_sweeps > 0) backward(worker, weights);
      forward(worker, weights, walk);
    });
    if (const Verdict verdict = walk.test_convergence(solve_.sums(), rule_); verdict != Verdict::again)
      return verdict;
  }
}

void SweepBlock::commit(Layers& weights) {
  const int steps = static_cast<int>(rows_.size());
  const float lost = decay_.lost(steps);
  team_.run([&](const Worker& worker) {
    backward(worker, weights);
    worker.for_shares([&](int share) {
      for (int layer = 0; layer <= last_; ++layer) {
        const Tile tile = tile_of(weights[layer].rows, weights[layer].columns, share, team_.shares());
        const View part = tile.of(weights[layer]);
        // As a factor, 1 - lost would keep few of a small loss's digits.
        for (Index row = 0; row < part.rows && lost != 0; ++row)
          for (Index i = 0; i < part.columns; ++i) part.row(row)[i] -= lost * part.row(row)[i];
        pass_.add_gradient(layer, rows_, tile, -rate_ * decay_.kept(steps), 1, part);
      }
    });
    worker.sync();  // the losses come with new output deltas, so they wait until all have used the old
    pass_.loss(worker, rows_);
    pass_.write_scores(worker, rows_);
  });
}

View SweepBlock::input_gram(int layer) const {
  return layer == 0 ? first_gram_ : layer == last_ - 1 ? hidden_gram_ : gram_;
}

void SweepBlock::forward(const Worker& worker, const Layers& weights, const BlockWalk& walk) {
  const bool again = walk.block_sweeps > 0;
  for (int layer = 0; layer <= last_; ++layer) {
    const View input = pass_.input(layer, rows_);
    if (layer == 0 ? !again : again || layer >= last_ - 1) find_gram(worker, input, input_gram(layer));
    pass_.forward_layer(worker, layer, rows_, [&](Tile tile, View z) {
      if (layer == 0 && again) {
        copy(tile.of(first_product_), z);
      } else {
        multiply_tile(tile, 1, plain(input), transposed(weights[layer]), 0, z);
        if (layer == 0) copy(z, tile.of(first_product_));
      }
      if (again) add_low_term(tile, input_gram(layer), pass_.delta(layer, rows_), z);
      apply_decay(tile, z);
    });
  }
  const View hidden_gram = last_ > 0 ? input_gram(last_ - 1) : hidden_gram_;
  solve_.run(worker, {walk, rate_, decay_, weights[last_], input_gram(last_), hidden_gram}, pass_);
}

void SweepBlock::backward(const Worker& worker, const Layers& weights) const {
  for (int layer = last_; layer > 0; --layer) {
    const View delta = pass_.delta(layer, rows_);
    find_gram(worker, delta, gram_);
    pass_.backward_layer(worker, layer, rows_, [&](Tile tile, View gradient) {
      multiply_tile(tile, 1, plain(delta), plain(weights[layer]), 0, gradient);
      add_low_term(tile, gram_, pass_.input(layer, rows_), gradient);
      apply_decay(tile, gradient);
    });
  }
}

void SweepBlock::find_gram(const Worker& worker, View keys, View gram) const {
  worker.for_shares([&](int share) {
    const Tile tile = tile_of(keys.rows, keys.rows, share, team_.shares());
    for_strips(tile.rows, [&](Interval strip) {
      const Tile part{strip, tile.columns.below(strip.end)};
      multiply_tile(part, 1, plain(keys), transposed(keys), 0, part.of(gram));
    });
    for (Index row = tile.rows.begin; row < tile.rows.end; ++row) {
      const Index diagonal = std::clamp(row, tile.columns.begin, tile.columns.end);
      std::fill(gram.row(row) + diagonal, gram.row(row) + tile.columns.end, 0.0F);
    }
  });
  worker.sync();
}

void SweepBlock::add_low_term(Tile tile, View gram, View values, View result) const {
  for_strips(tile.rows, [&](Interval strip) {
    multiply_tile({strip, tile.columns}, -rate_, plain(gram.with_columns({0, strip.end})), plain(values), 1,
                  result.with_rows({strip.begin - tile.rows.begin, strip.end - tile.rows.begin}));
  });
}

void SweepBlock::apply_decay(Tile tile, View result) const {
  for (Index row = 0; row < result.rows && decay_.log_keep != 0; ++row) {
    const float kept = decay_.kept(static_cast<int>(tile.rows.begin + row));
    for (Index i = 0; i < result.columns; ++i) result.row(row)[i] *= kept;
  }
}

}  // namespace perceptile::cpu
