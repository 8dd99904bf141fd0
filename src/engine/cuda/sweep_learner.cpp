// The `sweep` engine on a GPU. The device decides when a block has converged, and the host only replays one
// sweep's launches often enough.
#include <algorithm>
#include <map>

#include "engine/cuda/costs.hpp"
#include "engine/cuda/platform.hpp"
#include "engine/cuda/sweep_net.hpp"
#include "engine/sweep_driver.hpp"

namespace perceptile::cuda {
namespace {

/// Blocks from one choice of length to the next. While the fallback is the faster, a walk only finds out if
/// it still is.
constexpr int blocks_in_walk = 48;
constexpr int blocks_in_probe = 12;
/// Kernels overlap within a graph, but not from one graph to the next.
constexpr int sweeps_in_long_graph = 8;

class SweepLearner final : public SweepDriver<Learner> {
 public:
  SweepLearner(const Context& context, double fallback_cost)
      : SweepDriver(sweep_costs(context.network, context.card), fallback_cost),
        context_(context),
        net_(context) {}

  [[nodiscard]] Input input() const override { return context_.input(PERCEPTILE_FP16); }
  void load(FlatWeights flat) override { net_.load(flat); }
  void store(FlatWeights flat) override { net_.store(flat); }
  [[nodiscard]] bool can_score(Accuracy accuracy) const override { return accuracy == Accuracy::fast; }
  void score(const Batch& batch) override { net_.score(batch); }

 private:
  struct Graphs {
    Graph single, long_run;
  };

  [[nodiscard]] int rows_in_walk(const online::SweepMemory& memory, int left) const override {
    const int wanted = memory.length * (memory.ahead ? blocks_in_walk : blocks_in_probe);
    return 2 * left < 3 * wanted ? left : wanted;
  }

  const Graphs& graphs(int length) {
    if (!graphs_.contains(length)) {
      const auto record = [&](int sweeps) {
        return Graph(context_.stream, [&] {
          for (int i = 0; i < sweeps; ++i) net_.enqueue_sweep(length);
        });
      };
      graphs_[length] = {record(1), record(sweeps_in_long_graph)};
    }
    return graphs_[length];
  }

  bool walk(online::BlockWalk& blocks, const Batch& batch, float rate) override {
    const Stream& stream = context_.stream;
    online::WalkProgress now{blocks};
    const online::SweepState start{{.inputs = inputs_of<__half>(batch).data,
                                    .targets = batch.targets,
                                    .scores = batch.scores,
                                    .classes = batch.classes,
                                    .factor = -rate / delta_scale,
                                    .decay = online::Decay::of(rate, context_.recipe.optimizer.weight_decay)},
                                   now};
    copy(net_.state(), &start, 1, stream);
    while (!now.walk.done() && now.diverged == 0) {
      // A short last block gets shorter launches. Every block takes two sweeps or more, so these cannot run
      // into it.
      const int left = now.walk.count - now.walk.first;
      const Graphs& replays =
          graphs(*std::ranges::lower_bound(online::block_lengths, std::min(left, blocks.length)));
      int sweeps = 2 * std::max(left / blocks.length, 1) - std::min(now.walk.block_sweeps, 1);
      for (; sweeps >= sweeps_in_long_graph; sweeps -= sweeps_in_long_graph) replays.long_run.launch(stream);
      for (; sweeps > 0; --sweeps) replays.single.launch(stream);
      copy(&now, &net_.state()->progress, 1, stream);
      stream.wait();
      now = now.settled();
    }
    blocks = now.walk;
    return now.diverged == 0;
  }

  const Context& context_;
  SweepNet net_;
  std::map<int, Graphs> graphs_;
};

}  // namespace

std::unique_ptr<Learner> make_sweep(const EngineSetup& setup, Platform& platform) {
  return std::make_unique<SweepLearner>(Context::of(platform), setup.fallback_cost);
}

}  // namespace perceptile::cuda
