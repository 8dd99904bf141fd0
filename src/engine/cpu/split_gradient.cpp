#include "engine/cpu/split_gradient.hpp"

namespace perceptile::cpu {

bool SplitGradient::splits(int layer, Index rows) const {
  constexpr Index max_cached_floats = 1 << 17;
  const Index units = net_.outputs(layer);
  const Index inputs = Index{net_.inputs(layer)} + 1;
  const Tile tile = tile_of(units, inputs, team_.shares() - 1, team_.shares());
  // A share writes one partial sum and reads as much again, or else reads its tile's operands.
  const Index operands = rows * (tile.rows.size() + tile.columns.size());
  return team_.shares() > 1 && rows >= team_.shares() && units * inputs <= max_cached_floats &&
         4 * units * inputs < operands;
}

void SplitGradient::reserve(Index rows) {
  for (int layer = 0; layer < net_.layers(); ++layer) {
    while (splits(layer, rows) && std::ssize(partials_[layer]) < team_.shares())
      partials_[layer].emplace_back(net_.outputs(layer), Index{net_.inputs(layer)} + 1);
  }
}

void SplitGradient::start(const Worker& worker, const Pass& pass, Interval rows) const {
  bool any = false;
  for (int layer = 0; layer < net_.layers(); ++layer) {
    if (!splits(layer, rows.size())) continue;
    any = true;
    worker.for_shares([&](int share) {
      const View partial = partials_[layer][share];
      pass.add_gradient(layer, pass.share_of(rows, share), {{0, partial.rows}, {0, partial.columns}}, 1, 0,
                        partial);
    });
  }
  if (any) worker.sync();
}

void SplitGradient::add(const Pass& pass, int layer, Interval rows, Tile tile, float alpha, float beta,
                        View target) const {
  if (!splits(layer, rows.size())) return pass.add_gradient(layer, rows, tile, alpha, beta, target);
  vectorised(team_.instructions(), [&](auto /*lanes*/) {
    const View sum = tile.of(partials_[layer].front());
    for (int share = 1; share < team_.shares(); ++share) {
      const View partial = tile.of(partials_[layer][share]);
      for (Index row = 0; row < sum.rows; ++row) {
        for (Index i = 0; i < sum.columns; ++i) sum.row(row)[i] += partial.row(row)[i];
      }
    }
    for (Index row = 0; row < sum.rows; ++row) {
      float* const to = target.row(row);
      // As in BLAS, a beta of 0 also drops a NaN.
      for (Index i = 0; i < sum.columns; ++i)
        to[i] = (beta == 0 ? 0 : beta * to[i]) + alpha * sum.row(row)[i];
    }
  });
}

}  // namespace perceptile::cpu
