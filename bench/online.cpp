#include <fmt/format.h>

#include "commands.hpp"
#include "device_data.hpp"
#include "double_sgd.hpp"
#include "engine/backend.hpp"
#include "engine/cuda/platform.hpp"
#include "reference/fidelity.hpp"
#include "testbed/timing/cublas.hpp"
#include "train/initial_net.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::bench {
namespace {

constexpr float rate = 1e-3F;

/// A step's gemv and ger calls. It has no biases, activations or loss, all of which the engines do compute.
class Baseline {
 public:
  explicit Baseline(const Network& net) : net_(net) {
    for (unsigned seed = 0; const int width : net.widths) {
      if (seed > 0)
        weights_.push_back(random_matrix<float>(width, net.widths[seed - 1], seed, stream_, 0.05F));
      values_.push_back(random_matrix<float>(2, width, ++seed + 100, stream_));
    }
  }

  [[nodiscard]] double microseconds() const {
    return testbed::time_in_turns(stream_, {[&] { step(); }}, 64, 3)[0].median;
  }

 private:
  void step() const {
    constexpr float one = 1;
    constexpr float zero = 0;
    constexpr float tiny = -1e-9F;  // a linear net would not stay finite at a real rate
    const auto output = [&](int level) { return values_[level].all().at(0, 0); };
    const auto delta = [&](int level) { return values_[level].all().at(1, 0); };
    for (int layer = 0; layer < net_.layers(); ++layer) {
      const auto [data, out, in, pitch] = weights_[layer].all();
      testbed::check_cublas(cublasSgemv(blas_, CUBLAS_OP_T, in, out, &one, data, static_cast<int>(pitch),
                                        output(layer), 1, &zero, output(layer + 1), 1));
    }
    for (int layer = net_.layers() - 1; layer >= 0; --layer) {
      const auto [data, out, in, pitch] = weights_[layer].all();
      if (layer > 0)
        testbed::check_cublas(cublasSgemv(blas_, CUBLAS_OP_N, in, out, &one, data, static_cast<int>(pitch),
                                          delta(layer + 1), 1, &zero, delta(layer), 1));
      testbed::check_cublas(cublasSger(blas_, in, out, &tiny, output(layer), 1, delta(layer + 1), 1, data,
                                       static_cast<int>(pitch)));
    }
  }

  Network net_;
  cuda::Stream stream_;
  testbed::Cublas blas_{testbed::Cublas::at_its_best, stream_};
  std::vector<cuda::Matrix<float>> weights_;
  std::vector<cuda::Matrix<float>> values_;  ///< each level's outputs and deltas
};

struct Contender {
  const char* name;
  std::unique_ptr<Backend> backend;
  std::unique_ptr<LoadedSplit> split;
  std::vector<double> times{};
};

}  // namespace

bool online_on_gpu(const Dataset& data) {
  constexpr int rounds = 5;
  const auto samples = std::min<std::int64_t>(std::ssize(data.train.labels), 2048);
  fmt::print(
      "Microseconds a sample over passes of {}, deformation included, beside cuBLAS in a CUDA graph.\n",
      samples);
  fmt::print(
      "Then the error of the weight change over 256 more samples, against double precision (bound 0.1%).\n");
  bool right = true;
  for (const char* preset : {"paper-1", "paper-4"}) {
    Recipe recipe = Recipe::preset(preset);
    const Network net = network_of(recipe, 10);
    const Baseline baseline(net);
    std::vector<Contender> contenders;
    BackendState state;
    state.parameters = initial_weights(net, recipe.initialization, recipe.seed);
    for (const auto& [name, engine] :
         {std::pair("step", Engine::step), std::pair("resident", Engine::resident)}) {
      recipe.engine = engine;
      auto backend = make_backend(net, recipe, Device::cuda());
      backend->restore(state);
      auto split = backend->load(data.train, true);
      contenders.push_back({name, std::move(backend), std::move(split)});
    }
    std::vector<double> peer_times;
    for (int round = 0; round <= rounds; ++round) {
      for (Contender& contender : contenders) {
        const Stopwatch watch;
        contender.backend->train(*contender.split, round, 0, samples, {&rate, 1});
        if (round > 0) contender.times.push_back(1e6 * watch.seconds() / static_cast<double>(samples));
      }
      if (round > 0) peer_times.push_back(baseline.microseconds());
    }
    const testbed::Summary peer = testbed::Summary::of(peer_times);
    fmt::print("{}  gemv + ger {:7.2f} +-{:.0f}%\n", preset, peer.median, peer.spread());

    state.parameters = contenders.back().backend->parameters(Weights::current);
    const Rows rows = deformed(data.train, recipe, rounds + 1, 0, 256);
    const std::vector<double> want = double_sgd(net, state.parameters, rows, {rate});
    for (Contender& contender : contenders) {
      contender.backend->restore(state);
      contender.backend->train_rows(rows.inputs, rows.labels, rate);
      const double error =
          reference::change_error(state.parameters, contender.backend->parameters(Weights::current), want);
      const testbed::Summary ours = testbed::Summary::of(contender.times);
      fmt::print("{}  {:10} {:7.2f} +-{:.0f}%  {:5.2f}x  error {:.4f}%{}\n", preset, contender.name,
                 ours.median, ours.spread(), peer.median / ours.median, 100 * error,
                 error <= 1e-3 ? "" : "  WRONG");
      right = right && error <= 1e-3;
    }
  }
  return right;
}

}  // namespace perceptile::bench
