#include "engine/cpu/output_solve.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

namespace perceptile::cpu {

using reference::class_group;
using reference::sampled_rows;

OutputSolve::OutputSolve(const Network& net, float smoothing, Index capacity, const Team& team)
    : net_(net),
      smoothing_(smoothing),
      team_(team),
      change_(capacity, net.classes()),
      sloped_(net.classes(), net.inputs(net.layers() - 1)),
      products_(net.classes(), class_group),
      u_(capacity, net.classes()),
      v_(capacity, net.classes()),
      hidden_(capacity, net.classes()),
      first_scores_(capacity, net.classes()),
      watched_(capacity, std::min(online::watched_units, net.inputs(net.layers() - 1))),
      sums_(ceil_div(net.classes(), class_group)) {
  rows_.reserve(capacity);
}

void OutputSolve::run(const Worker& worker, const Call& call, const Pass& pass) {
  if (worker.leads()) {
    watch(pass.input(net_.layers() - 1, {0, call.walk.rows}));
    rows_.clear();
    const View scores = pass.scores({0, call.walk.rows});
    for (Index row = 0; row < scores.rows; ++row)
      rows_.emplace_back(net_, smoothing_, scores.row(row), pass.target(row));
  }
  worker.sync();
  worker.for_shares([&](int share) {
    const Interval classes_of_share = part_of(net_.classes(), share, team_.shares(), class_group);
    for (Index first = classes_of_share.begin; first < classes_of_share.end; first += class_group)
      solve_group(call, pass, Interval{first, first + class_group}.below(classes_of_share.end),
                  sums_[first / class_group] = {});
  });
  worker.sync();
}

online::SweepSums OutputSolve::sums() const {
  online::SweepSums total = watched_sums_;
  for (const online::SweepSums& part : sums_) total.add(part);
  return total;
}

void OutputSolve::watch(View hidden_outputs) {
  watched_sums_ = {};
  for (Index row = 0; row < hidden_outputs.rows; ++row) {
    for (Index unit = 0; unit < watched_.columns; ++unit) {
      const float now = hidden_outputs.row(row)[unit];
      watched_sums_.add_hidden_output(now, std::exchange(watched_.row(row)[unit], now));
    }
  }
}

void OutputSolve::find_products(const Call& call, const Pass& pass, Interval group) const {
  if (net_.layers() == 1) return;
  const View slopes = pass.slopes(net_.layers() - 2, {0, std::min(call.walk.rows, sampled_rows)});
  for (Index unit = 0; unit < slopes.columns; ++unit) {
    float sum = 0;
    for (Index row = 0; row < slopes.rows; ++row) sum += slopes.row(row)[unit];
    for (Index k = group.begin; k < group.end; ++k)
      sloped_.row(k)[unit] = sum / static_cast<float>(slopes.rows) * call.weights.row(k)[unit];
  }
  const View sloped = sloped_.with_rows(group);
  const Interval all{0, group.size()};
  multiply_tile({all, all}, 1, plain(sloped), transposed(sloped), 0,
                products_.with_rows(group).with_columns(all));
}

void OutputSolve::add_coupling(const Call& call, online::SweepSums& sums) const {
  float squares = 0;
  for (Index k = 0; k < std::min(net_.classes(), class_group); ++k)
    squares = std::inner_product(products_.row(k), products_.row(k) + class_group, products_.row(k), squares);
  for (Index row = 0; row < std::min(call.walk.rows, sampled_rows); ++row) {
    for (Index earlier = 0; earlier < row; ++earlier) {
      sums.add_pair(call.walk.gains, call.rate * call.output_gram.row(row)[earlier],
                    call.rate * std::sqrt(squares) * call.hidden_gram.row(row)[earlier]);
    }
  }
}

void OutputSolve::solve_group(const Call& call, const Pass& pass, Interval group,
                              online::SweepSums& sums) const {
  const online::BlockWalk& walk = call.walk;
  const View scores = pass.scores({0, walk.rows}).with_columns(group);
  const View delta = pass.delta(net_.layers() - 1, {0, walk.rows}).with_columns(group);
  const View products = products_.with_rows(group).with_columns({0, group.size()});
  const Interval all{0, group.size()};
  if (walk.block_sweeps == 0) find_products(call, pass, group);
  if (walk.block_sweeps == 1 && group.begin == 0) add_coupling(call, sums);
  for (Index row = 0; row < walk.rows && walk.block_sweeps == 1; ++row) {
    const float kept = call.decay.kept(static_cast<int>(row));
    for (Index k = group.begin; k < group.end; ++k) {
      sums.add_observation(kept * u_.row(row)[k], kept * v_.row(row)[k],
                           scores.row(row)[k - group.begin] - first_scores_.row(row)[k]);
    }
  }
  if (walk.block_sweeps == 0) copy(scores, first_scores_.with_columns(group));

  const int chunk = walk.chunk_rows();
  for (Index begin = 0; begin < walk.rows; begin += chunk) {
    const Tile tile{Interval{begin, begin + chunk}.below(walk.rows), group};
    multiply_tile(tile, -call.rate, plain(call.output_gram.with_columns({0, begin})), plain(change_), 0,
                  tile.of(u_));
    multiply_tile(tile, -call.rate, plain(call.hidden_gram.with_columns({0, begin})), plain(change_), 0,
                  tile.of(hidden_));
    multiply_tile({tile.rows, all}, 1, plain(hidden_.with_columns(group)), plain(products), 0, tile.of(v_));
    for (Index row = tile.rows.begin; row < tile.rows.end; ++row) {
      const float kept = call.decay.kept(static_cast<int>(row));
      const float scale = call.decay.kept(-1 - static_cast<int>(row));
      std::array<float, class_group> shift{};
      std::array<float, class_group> unsolved{};
      std::array<float, class_group> solved{};
      rows_[row].group_deltas(static_cast<int>(group.begin), shift.data(), unsolved.data());
      for (Index k = group.begin; k < group.end; ++k)
        shift[k - group.begin] =
            kept * (walk.gains.output * u_.row(row)[k] + walk.gains.hidden * v_.row(row)[k]);
      rows_[row].group_deltas(static_cast<int>(group.begin), shift.data(), solved.data());
      for (Index k = 0; k < group.size(); ++k) {
        const float old = walk.block_sweeps > 0 ? delta.row(row)[k] : 0;
        sums.add_delta(delta.row(row)[k] = scale * solved[k], scale * unsolved[k], old, shift[k]);
        change_.row(row)[group.begin + k] = delta.row(row)[k] - old;
        scores.row(row)[k] += shift[k];
      }
    }
  }
}

}  // namespace perceptile::cpu
