// A block of rows goes through the whole net while its activations are in cache. With many rows each thread
// takes whole blocks. With few, all work on one block and share each layer's units.
#include "engine/cpu/infer.hpp"

#include <algorithm>
#include <atomic>

#include "engine/cpu/activate.hpp"
#include "engine/cpu/dense_kernels.hpp"
#include "engine/cpu/team.hpp"
#include "engine/host_matrix.hpp"
#include "util/finite.hpp"

namespace perceptile::cpu {
namespace {

/// Weights that stay in L2 need no large block to be worth reading.
constexpr Index cached_weights = 1 << 16;
constexpr Index large_block = 96;

class Inference {
 public:
  Inference(std::span<const DenseLayer> layers, Activation activation, ConstMatrixView x, MatrixView y,
            int threads, InstructionSet set)
      : layers_(layers), activation_(activation), x_(x), y_(y), set_(set) {
    Index weights = 0;
    Index width = x.columns;
    for (const DenseLayer& layer : layers) {
      weights += layer.inputs * layer.units;
      width = std::max(width, layer.units);
    }
    panel_ = panel_rows(set, x.rows, weights > cached_weights);
    pitch_ =
        round_up(width * panel_, line) + line;  // the odd line keeps the panels off each other's cache sets
    // A thread must have some microseconds of work. One row costs as much as eight in a panel.
    const double work = static_cast<double>(weights) * static_cast<double>(x.rows + 8);
    threads_ = static_cast<int>(std::clamp<double>(work / 5e5, 1, threads));

    const Index wanted = weights <= cached_weights ? std::max<Index>(2 * panel_, line) : large_block;
    const Index fitting = std::max((Index{1} << 22) / width, Index{1});
    block_ = round_up(std::min({wanted, fitting, x.rows}), panel_);
    shares_rows_ = threads_ == 1 || x.rows >= 4 * block_ * threads_ || weights <= cached_weights;
  }

  /// Returns false if an input is not finite.
  bool run() {
    Team team(threads_, set_);
    const Index buffers = 2 * (shares_rows_ ? Index{team.shares()} : 1);
    thread_local Matrix scratch;
    const Index floats = buffers * block_ / panel_ * pitch_;
    if (scratch.columns < floats) scratch = Matrix(1, floats);
    scratch_ = scratch.data;
    team.run([this, shares = team.shares()](const Worker& worker) { work(worker, shares); });
    return finite_;
  }

 private:
  void work(const Worker& worker, int shares) {
    if (!shares_rows_) {
      for (Index first = 0; first < x_.rows; first += block_) {
        through_net(first, 0, shares, [&](const auto& phase) {
          worker.for_shares(phase);
          worker.sync();
        });
      }
      return;
    }
    worker.for_shares([&](int share) {
      // Blocks are taken several at a time, so that the counter stays out of the way.
      const Index step = block_ * std::clamp<Index>(x_.rows / (block_ * shares * 32), 1, 64);
      for (Index start = next_.fetch_add(step); start < x_.rows; start = next_.fetch_add(step)) {
        for (Index first = start; first < std::min(start + step, x_.rows); first += block_)
          through_net(first, share, 1, [](const auto& phase) { phase(0); });
      }
    });
  }

  /// `in_step(phase)` has `phase(part)` called for each of the `parts`, and returns when all are done.
  void through_net(Index first, int buffer, int parts, auto in_step) {
    const Index rows = std::min(block_, x_.rows - first);
    const Index panels = ceil_div(rows, panel_);
    float* inputs = scratch_ + 2 * Index{buffer} * (block_ / panel_) * pitch_;
    float* outputs = inputs + block_ / panel_ * pitch_;
    const auto for_panels = [&](auto move) {
      in_step([&](int part) {
        const Interval some = part_of(panels, part, parts);
        for (Index panel = some.begin; panel < some.end; ++panel)
          move(inputs + panel * pitch_, first + panel * panel_, std::min(panel_, rows - panel * panel_));
      });
    };

    for_panels([&](float* panel, Index row, Index count) {
      const ConstMatrixView source = x_.slice(row, count);
      if (panel_ == 1) std::copy_n(static_cast<const float*>(source.data), x_.columns, panel);
      if (panel_ > 1) to_panel(source, panel_, panel);
      vectorised(set_, [&](auto /*lanes*/) {
        if (!all_finite({panel, static_cast<std::size_t>(x_.columns * panel_)})) finite_ = false;
      });
    });
    for (const DenseLayer& layer : layers_) {
      in_step([&](int part) {
        // Whole strips of either kernel, and whole cache lines of a plain row.
        const Interval units = part_of(layer.units, part, parts, panel_ == 1 ? line : 24);
        multiply(set_, layer, units, {inputs, outputs, panel_, panels, pitch_});
        for (Index panel = 0; panel < panels && &layer != &layers_.back(); ++panel)
          activate(set_, activation_, units.size() * panel_, outputs + panel * pitch_ + units.begin * panel_);
      });
      std::swap(inputs, outputs);
    }
    for_panels([&](const float* panel, Index row, Index count) {
      const MatrixView target = y_.slice(row, count);
      if (panel_ == 1) std::copy_n(panel, y_.columns, static_cast<float*>(target.data));
      if (panel_ > 1) from_panel(panel, panel_, target);
    });
  }

  std::span<const DenseLayer> layers_;
  Activation activation_;
  ConstMatrixView x_;
  MatrixView y_;
  InstructionSet set_;
  Index panel_;  ///< rows in a panel; with 1 they are plain rows
  Index pitch_;  ///< from one panel to the next
  Index block_;
  int threads_;
  bool shares_rows_;
  float* scratch_ = nullptr;
  std::atomic<Index> next_ = 0;
  std::atomic<bool> finite_ = true;
};

}  // namespace

void infer(std::span<const DenseLayer> layers, Activation activation, ConstMatrixView x, MatrixView y,
           int threads, InstructionSet set) {
  if (x.rows > 0 && !Inference(layers, activation, x, y, threads, set).run())
    require_accepted({.from = x, .check = reference::Fault::input});
}

}  // namespace perceptile::cpu
