// Is it on-line SGD? Each engine starts from the same trained net, and its weight change is compared with
// that of step-by-step SGD in double precision.
#include "reference/fidelity.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "commands.hpp"
#include "double_sgd.hpp"
#include "engine/backend.hpp"
#include "engine/cuda/platform.hpp"
#include "online/block_length.hpp"
#include "train/initial_net.hpp"
#include "train/schedule.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::bench {
namespace {

constexpr int compared = 512;
constexpr int judged_blocks = 3;
constexpr double fp32_bound = 1e-3;
constexpr double sweep_bound = 1e-2;
constexpr double relu_bound = 5e-2;
/// This makes up some tenth of net 4's change, so it neither hides the rest nor is hidden by it.
constexpr float weight_decay = 1e-3F;

Recipe net_4(Loss loss) {
  Recipe recipe = Recipe::preset("paper-4");
  recipe.loss = loss;
  return recipe;
}

Recipe relu_net() {
  Recipe recipe = Recipe::preset("record");
  recipe.activation = Activation::relu;
  recipe.optimizer = {};
  recipe.rate = {.first = 8e-3, .last = 2e-4};
  recipe.epochs = 800;
  recipe.batch = 1;
  return recipe;
}

/// NaN is the worst of all.
double worse(double one, double other) { return std::isnan(one) || other <= one ? one : other; }

class Comparison {
 public:
  /// Trains on the first `epochs` of the recipe.
  Comparison(const char* name, const Dataset& data, Recipe recipe, int epochs)
      : data_(data), recipe_(std::move(recipe)), epoch_(epochs), net_(network_of(recipe_, 10)) {
    recipe_.precision = Precision::fp16;
    start_.parameters = initial_weights(net_, recipe_.initialization, recipe_.seed);
    const auto trainer = backend(Engine::automatic);
    const auto split = trainer->load(data.train, true);
    PassTotals totals;
    for (int epoch = 0; epoch < epochs; ++epoch)
      totals = trainer->train(*split, epoch, 0, count(), learning_rates(recipe_, count(), epoch, 0, count()));
    start_ = trainer->state();
    rows_ = deformed(data.train, recipe_, epochs, 0,
                     static_cast<int>(std::min<std::int64_t>(
                         std::int64_t{judged_blocks} * online::block_lengths.back(), count())));
    fmt::print("{}, after {} epochs, with {} errors in the last\n", name, epochs, totals.errors);
  }

  void set_weight_decay(float decay) { recipe_.optimizer.weight_decay = decay; }

  [[nodiscard]] bool fp32_engines() const {
    const Rows rows = rows_.slice(0, 256);
    const std::vector<double> want = oracle(start_.parameters, rows, 1e-3F);
    const double step = error(*backend(Engine::step), start_, rows, 1e-3F, want);
    const double resident = error(*backend(Engine::resident), start_, rows, 1e-3F, want);
    const bool right = step <= fp32_bound && resident <= fp32_bound;
    fmt::print("  rate 1e-03, 256 samples: step {:.4f}%, resident {:.4f}%{}\n", 100 * step, 100 * resident,
               right ? "" : "  WRONG");
    return right;
  }

  /// Where SGD itself amplifies rounding, only single blocks can be judged.
  bool sweep(float rate, bool only_blocks) {
    // One epoch lets the block length settle at this rate. A second is timed, and its length is the one
    // judged.
    const auto engine = backend(Engine::sweep);
    const auto split = engine->load(data_.train, true);
    engine->train(*split, epoch_ + 1, 0, count(), {&rate, 1});
    const Stopwatch watch;
    const PassTotals totals = engine->train(*split, epoch_ + 2, 0, count(), {&rate, 1});
    const double microseconds = 1e6 * watch.seconds() / static_cast<double>(count());
    BackendState start = start_;
    start.engine = engine->state().engine;
    const auto [blocks, rounding] = worst_block(*engine, start, rate);
    fmt::print("  rate {:.0e}, decay {:.0e}: worst block of {}: sweep {:.3f}%", rate,
               recipe_.optimizer.weight_decay, online::SweepMemory::restored(start.engine).length,
               100 * blocks);
    if (kinked()) fmt::print(", steps in fp16 {:.3f}%", 100 * rounding);

    const Rows rows = rows_.slice(0, compared);
    const std::vector<double> want = oracle(start_.parameters, rows, rate);
    const double whole = only_blocks ? 0 : error(*engine, start, rows, rate, want);
    // A mini-batch takes the mean gradient, so this rate makes it the sum.
    const double plain = error(*backend(Engine::step, compared), start_, rows, rate * compared, want);
    const double bound = kinked() ? relu_bound : sweep_bound;
    if (!only_blocks && plain > bound) mini_batch_failed_ = true;
    fmt::print("; {} samples:", compared);
    if (!only_blocks) fmt::print(" sweep {:.3f}%,", 100 * whole);
    const bool right = worse(blocks, whole) <= bound;
    fmt::print(" mini-batch {:.2f}%; blocks of {:.0f}, {:.1f} sweeps, {:.2f} us a sample{}\n", 100 * plain,
               static_cast<double>(totals.swept_samples) / static_cast<double>(totals.blocks),
               static_cast<double>(totals.sweeps) / static_cast<double>(totals.blocks), microseconds,
               right ? "" : "  WRONG");
    return right;
  }

  /// At some rate. At the lowest a mini-batch may itself be close to on-line SGD.
  [[nodiscard]] bool mini_batch_failed() const {
    fmt::print("  The mini-batch {}\n", mini_batch_failed_ ? "fails the check, as it must."
                                                           : "passes, so the check proves nothing.  WRONG");
    return mini_batch_failed_;
  }

 private:
  [[nodiscard]] bool kinked() const { return reference::info_of(net_.activation).kinked; }
  [[nodiscard]] std::int64_t count() const { return std::ssize(data_.train.labels); }

  [[nodiscard]] std::unique_ptr<Backend> backend(Engine engine, int batch = 1) const {
    Recipe recipe = recipe_;
    recipe.engine = engine;
    recipe.batch = batch;
    auto made = make_backend(net_, recipe, Device::cuda());
    made->restore(start_);
    return made;
  }

  [[nodiscard]] std::vector<double> oracle(const std::vector<float>& from, const Rows& rows,
                                           float rate) const {
    return double_sgd(net_, from, rows, {rate, recipe_.label_smoothing, recipe_.optimizer.weight_decay});
  }

  static double error(Backend& engine, const BackendState& from, const Rows& rows, float rate,
                      const std::vector<double>& want) {
    engine.restore(from);
    engine.train_rows(rows.inputs, rows.labels, rate);
    return reference::change_error(from.parameters, engine.parameters(Weights::current), want);
  }

  /// Of the first blocks of one walk, each from the weights that it met, and for ReLU the same for single
  /// steps with fp16 operands. A walk's later blocks stop sooner than its first, so each is reached from the
  /// walk's start.
  [[nodiscard]] std::pair<double, double> worst_block(Backend& engine, const BackendState& start,
                                                      float rate) const {
    const std::int64_t length = online::SweepMemory::restored(start.engine).length;
    const auto rounded = kinked() ? backend(Engine::batch) : nullptr;
    BackendState met = start;
    std::pair<double, double> worst;
    for (std::int64_t end = length;
         end <= std::min<std::int64_t>(judged_blocks * length, std::ssize(rows_.labels)); end += length) {
      const Rows block = rows_.slice(end - length, length);
      const Rows walk = rows_.slice(0, end);
      const std::vector<double> want = oracle(met.parameters, block, rate);
      engine.restore(start);
      engine.train_rows(walk.inputs, walk.labels, rate);
      std::vector<float> after = engine.parameters(Weights::current);
      worst = {worse(worst.first, reference::change_error(met.parameters, after, want)),
               rounded ? worse(worst.second, error(*rounded, met, block, rate, want)) : 0};
      met.parameters = std::move(after);
    }
    return worst;
  }

  const Dataset& data_;
  Recipe recipe_;
  int epoch_;
  Network net_;
  BackendState start_;
  Rows rows_;
  bool mini_batch_failed_ = false;
};

}  // namespace

bool fidelity(const Dataset& data, int epochs) {
  fmt::print(
      "Relative Frobenius error of the weight change. Bounds: 0.1% for fp32 engines, 1% for sweep, 5% "
      "with ReLU.\n");
  bool right = true;
  for (const Loss loss : {Loss::squared_error, Loss::cross_entropy}) {
    Comparison comparison(loss == Loss::squared_error ? "Net 4, squared error" : "Net 4, cross-entropy", data,
                          net_4(loss), epochs);
    right = comparison.fp32_engines() && right;
    for (const float decay : {0.0F, weight_decay}) {
      comparison.set_weight_decay(decay);
      for (const float rate : {1e-3F, 3e-4F, 1e-4F, 1e-5F})
        right = comparison.sweep(rate, rate > 5e-4F) && right;
    }
    right = comparison.mini_batch_failed() && right;
  }
  Comparison relu("841-4096-2048-1024-10, ReLU, cross-entropy", data, relu_net(), epochs);
  for (const float rate : {8e-3F, 2e-3F, 2e-4F}) right = relu.sweep(rate, rate > 5e-3F) && right;
  return relu.mini_batch_failed() && right;
}

}  // namespace perceptile::bench
