#include "cpu/sweep_block.hpp"

#include <algorithm>
#include <utility>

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

SweepBlock::SweepBlock(const Network& net, float smoothing, Index capacity, Team& team)
    : team_(team),
      last_(net.layers() - 1),
      pass_(net, smoothing, capacity, team),
      first_product_(capacity, net.outputs(0)),
      first_overlaps_(capacity, capacity),
      overlaps_(capacity, capacity),
      earlier_delta_(capacity, net.classes()) {}

Verdict SweepBlock::converge(BlockWalk& walk, const Layers& weights, float rate, float tolerance) {
  rows_ = {0, walk.rows};
  rate_ = rate;
  for (;;) {
    // A backward pass waits until the verdict shows that something will use it.
    team_.run([&](const Worker& worker) {
      if (walk.block_sweeps > 0) backward(worker, weights);
      forward(worker, weights, walk.block_sweeps);
    });
    if (const Verdict verdict = judge(walk, tolerance); verdict != Verdict::again) return verdict;
  }
}

void SweepBlock::commit(Layers& weights, PassTotals& totals) const {
  team_.run([&](const Worker& worker) {
    backward(worker, weights);
    worker.for_shares([&](int share) {
      for (int layer = 0; layer <= last_; ++layer) {
        const Tile tile = tile_of(weights[layer].rows, weights[layer].columns, share, team_.shares());
        pass_.add_gradient(layer, rows_, tile, -rate_, 1, tile.of(weights[layer]));
      }
    });
  });
  pass_.add_to(totals, rows_);
}

void SweepBlock::forward(const Worker& worker, const Layers& weights, int sweeps_done) {
  for (int layer = 0; layer <= last_; ++layer) {
    const View input = pass_.input(layer, rows_);
    const View overlaps = layer == 0 ? first_overlaps_ : overlaps_;
    if (layer == 0 ? sweeps_done == 1 : sweeps_done > 0) find_overlaps(worker, input, overlaps);
    pass_.forward_layer(worker, layer, rows_, [&](Tile tile, View z) {
      if (layer == 0 && sweeps_done > 0) {
        copy(tile.of(first_product_), z);
      } else {
        multiply_tile(tile, 1, plain(input), transposed(weights[layer]), 0, z);
        if (layer == 0) copy(z, tile.of(first_product_));
      }
      if (sweeps_done > 0) subtract_earlier_rows(tile, overlaps, pass_.delta(layer, rows_), z);
    });
  }
  pass_.judge(worker, rows_);
}

void SweepBlock::backward(const Worker& worker, const Layers& weights) const {
  for (int layer = last_; layer > 0; --layer) {
    const View delta = pass_.delta(layer, rows_);
    find_overlaps(worker, delta, overlaps_);
    pass_.backward_layer(worker, layer, rows_, [&](Tile tile, View gradient) {
      multiply_tile(tile, 1, plain(delta), plain(weights[layer]), 0, gradient);
      subtract_earlier_rows(tile, overlaps_, pass_.input(layer, rows_), gradient);
    });
  }
}

void SweepBlock::find_overlaps(const Worker& worker, View keys, View overlaps) const {
  worker.for_shares([&](int share) {
    const Tile tile = tile_of(keys.rows, keys.rows, share, team_.shares());
    for_strips(tile.rows, [&](Interval strip) {
      const Tile part{strip, tile.columns.below(strip.end)};
      multiply_tile(part, 1, plain(keys), transposed(keys), 0, part.of(overlaps));
    });
    for (Index row = tile.rows.begin; row < tile.rows.end; ++row) {
      const Index diagonal = std::clamp(row, tile.columns.begin, tile.columns.end);
      std::fill(overlaps.row(row) + diagonal, overlaps.row(row) + tile.columns.end, 0.0F);
    }
  });
  worker.meet();
}

void SweepBlock::subtract_earlier_rows(Tile tile, View overlaps, View values, View result) const {
  for_strips(tile.rows, [&](Interval strip) {
    multiply_tile({strip, tile.columns}, -rate_, plain(overlaps.with_columns({0, strip.end})), plain(values),
                  1, result.with_rows({strip.begin - tile.rows.begin, strip.end - tile.rows.begin}));
  });
}

Verdict SweepBlock::judge(BlockWalk& walk, float tolerance) {
  const View delta = pass_.delta(last_, rows_);
  float moved = 0;
  float size = 0;
  for (Index row = 0; row < delta.rows; ++row) {
    for (Index k = 0; k < delta.columns; ++k) {
      const float now = delta.row(row)[k];
      const float change = now - std::exchange(earlier_delta_.row(row)[k], now);
      moved += change * change;
      size += now * now;
    }
  }
  return walk.judge(moved, size, tolerance);
}

}  // namespace perceptile::cpu
