#include "cpu_online.hpp"

#include <cblas.h>

#include <algorithm>
#include <chrono>
#include <random>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "engine/backend.hpp"
#include "engine/cpu/activate.hpp"
#include "engine/cpu/host_learner.hpp"
#include "engine/cpu/team.hpp"
#include "perceptile/error.hpp"
#include "reference/fidelity.hpp"
#include "reference/loss.hpp"

namespace perceptile::bench {
namespace {

constexpr int rounds = 7;
constexpr float rate = 1e-4F;  // low enough that SGD does not amplify the rounding in which the two differ

/// The baseline at its best: it gets our aligned rows, our vectorised activations and biases that cost no
/// call.
class BlasSgd {
 public:
  BlasSgd(const Network& net, int threads)
      : net_(net), weights_(cpu::zero_layers(net)), threads_before_(openblas_get_num_threads()) {
    for (int layer = 0; layer < net.layers(); ++layer) {
      input_.push_back(cpu::Matrix::for_inputs(1, net.inputs(layer)));
      z_.emplace_back(1, net.outputs(layer));
      delta_.emplace_back(1, net.outputs(layer));
    }
    openblas_set_num_threads(threads);
  }
  BlasSgd(const BlasSgd&) = delete;
  BlasSgd& operator=(const BlasSgd&) = delete;
  ~BlasSgd() { openblas_set_num_threads(threads_before_); }

  void restore(std::span<const float> parameters) {
    weights_ = cpu::zero_layers(net_);
    cpu::to_layers(net_, parameters.data(), weights_);
  }

  [[nodiscard]] std::vector<float> parameters() const {
    std::vector<float> flat(net_.parameter_count());
    cpu::to_flat(net_, weights_, flat.data());
    return flat;
  }

  void step(const float* input, std::int32_t label) {
    const int last = net_.layers() - 1;
    std::copy_n(input, net_.inputs(), input_[0].data);
    for (int layer = 0; layer <= last; ++layer) {
      float* z = z_[layer].data;
      cblas_sgemv(CblasRowMajor, CblasNoTrans, net_.outputs(layer), net_.inputs(layer) + 1, 1,
                  weights_[layer].data, pitch(layer), input_[layer].data, 1, 0, z, 1);
      if (layer < last)
        cpu::activate(set_, net_.activation, net_.outputs(layer), z, input_[layer + 1].data, z);
    }
    float loss = 0;
    reference::loss_and_delta(1, net_.classes(), net_.loss, net_.output_activation(), 0.0F, 1.0F,
                              z_[last].data, &label, &loss, delta_[last].data);
    for (int layer = last; layer >= 0; --layer) {
      if (layer > 0) {
        float* below = delta_[layer - 1].data;
        cblas_sgemv(CblasRowMajor, CblasTrans, net_.outputs(layer), net_.inputs(layer), 1,
                    weights_[layer].data, pitch(layer), delta_[layer].data, 1, 0, below, 1);
        for (int unit = 0; unit < net_.inputs(layer); ++unit) below[unit] *= z_[layer - 1].data[unit];
      }
      cblas_sger(CblasRowMajor, net_.outputs(layer), net_.inputs(layer) + 1, -rate, delta_[layer].data, 1,
                 input_[layer].data, 1, weights_[layer].data, pitch(layer));
    }
  }

 private:
  [[nodiscard]] blasint pitch(int layer) const { return static_cast<blasint>(weights_[layer].pitch); }

  Network net_;
  cpu::InstructionSet set_ = cpu::best_instruction_set();
  cpu::Layers weights_;
  std::vector<cpu::Matrix> input_, z_, delta_;
  int threads_before_;
};

std::vector<float> uniform(std::size_t count, float range, std::mt19937& generator) {
  std::uniform_real_distribution<float> draw(-range, range);
  std::vector<float> values(count);
  for (float& value : values) value = draw(generator);
  return values;
}

template <typename Work>
double microseconds(const Work& work) {
  // The other side's idle threads spin for a while before they sleep, and would take our cores.
  std::this_thread::sleep_for(std::chrono::milliseconds(150));
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

CpuOnlineTimes time_cpu_online(const Network& network, int threads) {
  threads = cpu::Team(threads).shares();
  const std::size_t count = std::clamp<std::size_t>(1'500'000'000 / network.parameter_count(), 64, 1024);
  std::mt19937 generator(network.parameter_count());
  BackendState start;
  start.parameters = uniform(network.parameter_count(), 0.05F, generator);
  const std::vector<float> inputs = uniform(count * network.inputs(), 1, generator);
  std::vector<std::int32_t> labels(count);
  for (std::int32_t& label : labels) label = static_cast<std::int32_t>(generator() % network.classes());

  Recipe recipe;
  recipe.engine = Engine::step;
  const auto engine = make_backend(network, recipe, Device::cpu(threads));
  BlasSgd baseline(network, threads);

  std::vector<double> ours;
  std::vector<double> theirs;
  double worst = 0;
  for (int round = -1; round < rounds; ++round) {  // the first warms up
    engine->restore(start);
    const double our_time = microseconds([&] { engine->train_rows(inputs, labels, rate); });
    baseline.restore(start.parameters);
    const double their_time = microseconds([&] {
      for (std::size_t row = 0; row < count; ++row)
        baseline.step(&inputs[row * network.inputs()], labels[row]);
    });

    const double error = reference::change_error(start.parameters, engine->parameters(Weights::current),
                                                 baseline.parameters());
    if (!(error <= 1e-3)) throw Error("the CPU engine and OpenBLAS disagree by " + std::to_string(error));
    worst = std::max(worst, error);
    if (round < 0) continue;
    ours.push_back(our_time / static_cast<double>(count));
    theirs.push_back(their_time / static_cast<double>(count));
  }
  return {testbed::Summary::of(ours), testbed::Summary::of(theirs), worst, openblas_get_corename()};
}

}  // namespace perceptile::bench
