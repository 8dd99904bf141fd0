#include "engine/cpu/pass.hpp"

#include <numeric>
#include <string>

#include "engine/cpu/activate.hpp"
#include "reference/loss.hpp"
#include "util/memory.hpp"

namespace perceptile::cpu {

Pass::Pass(const Network& net, float smoothing, Index capacity, const Team& team)
    : net_(net), smoothing_(smoothing), team_(team) {
  const double units = std::accumulate(net.widths.begin(), net.widths.end(), 0.0);
  require_memory(static_cast<double>(capacity) * (3 * units - 2.0 * net.inputs()),
                 "a batch of " + std::to_string(capacity));
  for (int layer = 0; layer < net.layers(); ++layer) {
    input_.push_back(Matrix::for_inputs(capacity, net.inputs(layer)));
    z_.emplace_back(capacity, net.outputs(layer));
    delta_.emplace_back(capacity, net.outputs(layer));
  }
  labels_.resize(capacity);
  loss_.resize(capacity);
}

void Pass::fetch(const Samples& samples, Index first, Index count) {
  samples.fetch(first, input_[0].corner(count, net_.inputs()), labels_.data());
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
  worker.meet();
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
  worker.meet();
}

void Pass::judge(const Worker& worker, Interval rows) {
  worker.for_shares([&](int share) {
    const Interval own = part_of(rows.size(), share, team_.shares());
    for (Index row = rows.begin + own.begin; row < rows.begin + own.end; ++row) {
      reference::loss_and_delta(1, net_.classes(), net_.loss, net_.output_activation(), smoothing_, 1.0F,
                                z_.back().row(row), &labels_[row], &loss_[row], delta_.back().row(row));
    }
  });
  worker.meet();
}

void Pass::add_gradient(int layer, Interval rows, Tile tile, float alpha, float beta, View target) const {
  multiply_tile(tile, alpha, transposed(delta(layer, rows)), plain(input(layer, rows)), beta, target);
}

void Pass::add_to(PassTotals& totals, Interval rows) const {
  for (Index row = rows.begin; row < rows.end; ++row) {
    totals.loss += loss_[row];
    totals.errors += reference::best_class(net_.classes(), z_.back().row(row)) == labels_[row] ? 0 : 1;
  }
}

}  // namespace perceptile::cpu
