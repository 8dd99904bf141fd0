// Is it on-line SGD? Each engine starts from the same trained net 4, and its weight change is compared with
// that of step-by-step SGD in double precision.
#include "reference/fidelity.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "commands.hpp"
#include "cuda/cuda_backend.hpp"
#include "double_sgd.hpp"
#include "online/sweep_control.hpp"
#include "train/initial_net.hpp"
#include "train/stopwatch.hpp"

namespace perceptile::bench {
namespace {

constexpr int compared = 512;
constexpr double sweep_bound = 1e-2;
constexpr double fp32_bound = 1e-3;

class Trial {
 public:
  Trial(const Dataset& data, Loss loss, int epochs)
      : data_(data), recipe_(Recipe::preset("paper-4")), epoch_(epochs) {
    recipe_.loss = loss;
    net_ = network_of(recipe_, 10);
    start_.parameters = initial_weights(net_, recipe_.initialization, recipe_.seed);
    const auto trainer = backend(Engine::automatic);
    const auto split = trainer->load(data.train, true);
    PassTotals totals;
    for (int epoch = 0; epoch < epochs; ++epoch) {
      const auto rate = static_cast<float>(1e-3 * std::pow(0.997, epoch));
      totals = trainer->train(*split, epoch, 0, count(), {&rate, 1});
    }
    start_.parameters = trainer->parameters(Weights::current);
    rows_ = deformed(data.train, recipe_, epochs, 0, online::block_lengths.back());
    std::printf("%s, after %d epochs, with %ld errors in the last\n",
                loss == Loss::squared_error ? "Squared error" : "Cross-entropy", epochs, totals.errors);
  }

  bool fp32_engines() const {
    const Rows rows = rows_.slice(0, 256);
    const std::vector<double> want = double_sgd(net_, start_.parameters, rows, 1e-3F);
    const double step = error(*backend(Engine::step), start_.parameters, rows, 1e-3F, want);
    const double resident = error(*backend(Engine::resident), start_.parameters, rows, 1e-3F, want);
    const bool right = step <= fp32_bound && resident <= fp32_bound;
    std::printf("  rate 1e-03, 256 samples: step %.4f%%, resident %.4f%%%s\n", 100 * step, 100 * resident,
                right ? "" : "  WRONG");
    return right;
  }

  /// At a rate where SGD itself amplifies rounding, each block is judged from the weights that it met.
  bool sweep(float rate, bool block_by_block) {
    // One epoch lets the block length settle at this rate. A second is timed, and its length is the one
    // judged.
    const auto engine = backend(Engine::sweep);
    const auto split = engine->load(data_.train, true);
    engine->train(*split, epoch_ + 1, 0, count(), {&rate, 1});
    const Stopwatch watch;
    const PassTotals totals = engine->train(*split, epoch_ + 2, 0, count(), {&rate, 1});
    const double microseconds = 1e6 * watch.seconds() / static_cast<double>(count());
    BackendState state = start_;
    state.engine = engine->state().engine;
    const int length = block_by_block ? std::min(static_cast<int>(state.engine.at(0)), compared) : compared;

    double worst = 0;
    for (int first = 0; first + length <= compared; first += length) {
      const Rows rows = rows_.slice(first, length);
      engine->restore(state);
      const double own =
          error(*engine, state.parameters, rows, rate, double_sgd(net_, state.parameters, rows, rate));
      if (!(own <= worst) && !std::isnan(worst)) worst = own;
      state.parameters = engine->parameters(Weights::current);
    }
    // A mini-batch takes the mean gradient, so this rate makes it the sum.
    const Rows batch = rows_.slice(0, compared);
    const double plain = error(*backend(Engine::step, compared), start_.parameters, batch, rate * compared,
                               double_sgd(net_, start_.parameters, batch, rate));
    bool right = worst <= sweep_bound;
    if (!block_by_block && plain > sweep_bound) mini_batch_failed_ = true;
    std::printf(
        "  rate %.0e, %s %d: sweep %.3f%%, mini-batch of %d %.2f%%; blocks of %.0f, %.1f sweeps, %.2f us a "
        "sample%s\n",
        rate, block_by_block ? "worst block of" : "samples", length, 100 * worst, compared, 100 * plain,
        static_cast<double>(totals.swept_samples) / static_cast<double>(totals.blocks),
        static_cast<double>(totals.sweeps) / static_cast<double>(totals.blocks), microseconds,
        right ? "" : "  WRONG");
    if (const std::int64_t longer = state.engine.at(0); longer > compared) {
      const Rows rows = rows_.slice(0, longer);
      state.parameters = start_.parameters;
      engine->restore(state);
      const double whole =
          error(*engine, state.parameters, rows, rate, double_sgd(net_, state.parameters, rows, rate));
      std::printf("    over a whole block of %ld: sweep %.3f%%%s\n", longer, 100 * whole,
                  whole <= sweep_bound ? "" : "  WRONG");
      right = right && whole <= sweep_bound;
    }
    return right;
  }

  /// At some rate. At the lowest a mini-batch may itself be close to on-line SGD.
  [[nodiscard]] bool mini_batch_failed() const { return mini_batch_failed_; }

 private:
  [[nodiscard]] std::int64_t count() const { return std::ssize(data_.train.labels); }

  [[nodiscard]] std::unique_ptr<Backend> backend(Engine engine, int batch = 1) const {
    Recipe recipe = recipe_;
    recipe.engine = engine;
    recipe.batch = batch;
    auto made = cuda::make_backend(net_, recipe, 0);
    made->restore(start_);
    return made;
  }

  static double error(Backend& engine, const std::vector<float>& from, const Rows& rows, float rate,
                      const std::vector<double>& want) {
    engine.train_rows(rows.inputs, rows.labels, rate);
    return reference::change_error(from, engine.parameters(Weights::current), want);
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
  std::printf(
      "Relative Frobenius error of the weight change. Bounds: 0.1%% for fp32 engines, 1%% for sweep.\n");

  bool right = true;
  for (const Loss loss : {Loss::squared_error, Loss::cross_entropy}) {
    Trial trial(data, loss, epochs);
    right = trial.fp32_engines() && right;
    for (const float rate : {1e-3F, 3e-4F, 1e-4F, 1e-5F}) right = trial.sweep(rate, rate > 5e-4F) && right;
    std::printf("  The mini-batch %s\n", trial.mini_batch_failed()
                                             ? "fails the check, as it must."
                                             : "passes, so the check proves nothing.  WRONG");
    right = right && trial.mini_batch_failed();
  }
  return right;
}

}  // namespace perceptile::bench
