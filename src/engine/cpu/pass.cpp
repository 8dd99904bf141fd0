#include "engine/cpu/pass.hpp"

#include <fmt/format.h>

#include <numeric>

#include "engine/cpu/activate.hpp"
#include "engine/cpu/loss.hpp"
#include "util/memory.hpp"

namespace perceptile::cpu {

Pass::Pass(const Network& net, float smoothing, Index capacity, const Team& team)
    : net_(net), smoothing_(smoothing), team_(team) {
  const double units = std::accumulate(net.widths.begin(), net.widths.end(), 0.0);
  require_memory(static_cast<double>(capacity) * (3 * (units - net.inputs())),
                 fmt::format("a batch of {}", capacity));
  for (int layer = 0; layer < net.layers(); ++layer) {
    if (layer > 0) outputs_.push_back(Matrix::for_inputs(capacity, net.inputs(layer)));
    z_.emplace_back(capacity, net.outputs(layer));
    delta_.emplace_back(capacity, net.outputs(layer));
  }
}

void Pass::forward(const Worker& worker, const Layers& weights, Interval rows) const {
  for (int layer = 0; layer < net_.layers(); ++layer) {
    forward_layer(worker, layer, rows, [&](Tile tile, View z) {
      multiply_tile(tile, 1, plain(input(layer, rows)), transposed(weights[layer]), 0, z);
    });
  }
}

void Pass::backward(const Worker& worker, const Layers& weights, Interval rows) const {
  for (int layer = net_.layers() - 1; layer > 0; --layer) {
    backward_layer(worker, layer, rows, [&](Tile tile, View gradient) {
      multiply_tile(tile, 1, plain(delta(layer, rows)), plain(weights[layer]), 0, gradient);
    });
  }
}

void Pass::forward_layer(const Worker& worker, int layer, Interval rows, const Product& product) const {
  worker.for_shares([&](int share) {
    const Tile tile = tile_of(rows.size(), net_.outputs(layer), share, team_.shares());
    const View z = tile.of(z_[layer].with_rows(rows));
    product(tile, z);
    if (layer == net_.layers() - 1) return;
    const View output = tile.of(input(layer + 1, rows));
    for (Index row = 0; row < z.rows; ++row) {
      activate(team_.instructions(), net_.activation, z.columns, z.row(row), output.row(row), z.row(row));
    }
  });
  worker.sync();
}

void Pass::backward_layer(const Worker& worker, int layer, Interval rows, const Product& product) const {
  worker.for_shares([&](int share) {
    const Tile tile = tile_of(rows.size(), net_.inputs(layer), share, team_.shares());
    const View below = tile.of(delta(layer - 1, rows));
    product(tile, below);
    const View slope = tile.of(slopes(layer - 1, rows));
    for (Index row = 0; row < below.rows; ++row) {
      for (Index unit = 0; unit < below.columns; ++unit) below.row(row)[unit] *= slope.row(row)[unit];
    }
  });
  worker.sync();
}

void Pass::loss(const Worker& worker, Interval rows) const {
  worker.for_shares([&](int share) {
    const Interval some = share_of(rows, share);
    cpu::loss(team_.instructions(), net_, smoothing_, scores(some), batch_.targets.from(some.begin),
              batch_.losses + some.begin, delta(net_.layers() - 1, some));
  });
  worker.sync();
}

void Pass::add_gradient(int layer, Interval rows, Tile tile, float alpha, float beta, View target) const {
  multiply_tile(tile, alpha, transposed(delta(layer, rows)), plain(input(layer, rows)), beta, target);
}

void Pass::write_scores(const Worker& worker, Interval rows) const {
  worker.for_shares([&](int share) {
    const Interval some = share_of(rows, share);
    copy(scores(some), View{batch_.scores, batch_.rows, batch_.classes, batch_.classes}.with_rows(some));
  });
  worker.sync();
}

}  // namespace perceptile::cpu
