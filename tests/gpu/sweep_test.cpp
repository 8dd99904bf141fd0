// The sweep engine against step-by-step SGD in double.
#include "engine/backend.hpp"
#include "engine/cpu/platform.hpp"
#include "gpu/problems.hpp"
#include "online/block_length.hpp"
#include "support/young_net.hpp"

namespace perceptile::test {

TEST_CASE("sweep is within a hundredth of on-line SGD where a mini-batch is not") {
  const float decay = GENERATE(0.0F, 0.1F);
  for (const Loss loss : {Loss::squared_error, Loss::cross_entropy}) {
    const auto cards = require_tensor_cores();
    Problem problem = Problem::partly_trained(loss, 512);
    problem.recipe.optimizer.weight_decay = decay;
    for (const auto& [rate, length] : {std::pair(3e-4F, 128), {1e-4F, 384}, {1e-5F, 1024}}) {
      const Oracle oracle(problem, rate);
      problem.start.engine = {length, 1};
      for (const gemm::Card& card : cards) {
        problem.card = card;
        REQUIRE(oracle.check(problem, Engine::sweep, 1e-2).swept_samples == 512);
      }
      Problem plain = problem;
      plain.recipe.batch = 512;
      const auto backend = plain.backend(Engine::step);
      backend->train_rows(plain.inputs, plain.labels, 512 * rate);
      REQUIRE(reference::change_error(plain.start.parameters, backend->parameters(Weights::current),
                                      oracle.end) > 1e-2);
    }
  }
}

TEST_CASE("a rate that overflows a long block gives shorter blocks and the right answer") {
  require_tensor_cores();
  Problem problem = Problem::random({{200, 60, 4}, Activation::silu, Loss::squared_error}, 600);
  for (float& input : problem.inputs)
    input = 1 + input / 2;  // alike, so that each sample moves all later ones
  problem.start.engine = {1024, 1};
  problem.recipe.sweep_tolerance = 2e-3F;
  REQUIRE(Oracle(problem, 1e-2F).check(problem, Engine::sweep, 1e-2).blocks > 2);
}

TEST_CASE("sweep never commits weights that are not finite") {
  require_tensor_cores();
  int divergences = 0;
  for (const Network& net : {Network{{200, 60, 4}, Activation::relu, Loss::squared_error},
                             Network{{200, 60, 4}, Activation::silu, Loss::cross_entropy},
                             Network{{200, 60, 60, 4}, Activation::relu, Loss::cross_entropy}}) {
    Problem problem = Problem::random(net, 64);
    const auto backend = problem.backend(Engine::sweep);
    for (unsigned seed = 1; seed <= 8; ++seed) {
      CAPTURE(net.widths, net.loss, seed);
      problem.start.parameters = random_values(net.parameter_count(), seed, -0.05, 0.05);
      backend->restore(problem.start);
      try {
        backend->train_rows(problem.inputs, problem.labels, seed % 2 == 0 ? 1 : 10);
      } catch (const Diverged&) {
        ++divergences;
      }
      REQUIRE(std::ranges::all_of(backend->parameters(Weights::current),
                                  [](float value) { return std::isfinite(value); }));
    }
  }
  REQUIRE(divergences >= 8);
}

TEST_CASE("a sample beyond the range of fp16 stops sweep exactly there and auto goes on") {
  require_tensor_cores();
  Problem problem = Problem::random({{200, 60, 4}}, 64);
  problem.inputs[40 * 200] = 1e5F;
  const auto backend = problem.backend(Engine::sweep);
  REQUIRE_THROWS_AS(backend->train_rows(problem.inputs, problem.labels, 1e-4F), Diverged);
  REQUIRE(backend->state().steps == 40);
  const PassTotals totals =
      problem.backend(Engine::automatic)->train_rows(problem.inputs, problem.labels, 1e-4F);
  REQUIRE(totals.swept_samples == 40);
  REQUIRE(std::isfinite(totals.loss));

  problem.inputs.resize(40 * 200);
  problem.labels.resize(40);
  REQUIRE(reference::change_error(problem.start.parameters, backend->parameters(Weights::current),
                                  Oracle(problem, 1e-4F).end) <= 1e-2);
}

TEST_CASE("auto comes back to sweep within an epoch") {
  require_tensor_cores();
  Problem problem = Problem::random({{200, 60, 4}}, 40 + 4096 + 100);
  problem.inputs[40 * 200] = 1e5F;
  const auto backend = problem.backend(Engine::automatic);
  REQUIRE(backend->train_rows(problem.inputs, problem.labels, 1e-6F).swept_samples == 140);
  REQUIRE(backend->state().steps == std::ssize(problem.labels));
}

TEST_CASE("sweep is within a hundredth of on-line SGD over its longest blocks") {
  require_tensor_cores();
  Problem problem = Problem::partly_trained(Loss::squared_error, 4000);
  problem.start.engine = {2048, 1};
  REQUIRE(Oracle(problem, 1e-5F).check(problem, Engine::sweep, 1e-2).blocks == 2);
}

TEST_CASE("sweep with ReLU is within a twentieth of on-line SGD") {
  require_tensor_cores();
  // Rounding to fp16 puts about one unit in 2,000 on the other side of the kink, and the error is the root of
  // that.
  const Problem problem = Problem::random({{300, 200, 100, 10}, Activation::relu, Loss::cross_entropy}, 512);
  Oracle(problem, 1e-3F).check(problem, Engine::sweep, 5e-2);
}

TEST_CASE("sweep solves any number of outputs with either loss and with decay", "[sanitize]") {
  const auto cards = require_tensor_cores();
  using Widths = std::vector<int>;
  const Widths widths =
      GENERATE(Widths{30, 2}, Widths{21, 34, 16}, Widths{40, 50, 30, 17}, Widths{24, 40, 301});
  Problem problem =
      Problem::random({widths, Activation::tanh, GENERATE(Loss::squared_error, Loss::cross_entropy)}, 700);
  problem.start.parameters = random_values(problem.net.parameter_count(), 1, -0.2, 0.2);
  problem.recipe.label_smoothing = 0.1F;
  problem.recipe.optimizer.weight_decay = widths.size() == 3 ? 0.5F : 0;
  problem.recipe.sweep_tolerance = 3e-3F;  // each part must meet the bound, and not only the whole
  problem.start.engine = online::SweepMemory{384, true, {1.2F, 0.5F}}.saved();
  const Oracle oracle(problem, 1e-3F);
  for (const gemm::Card& card : cards) {
    problem.card = card;
    REQUIRE(oracle.check(problem, Engine::sweep, 1e-2).blocks == 2);
  }
}

TEST_CASE("the GPU's solve needs as few sweeps as the CPU's and fits the same gains") {
  require_tensor_cores();
  // The inputs are alike, so plain sweeps would need many more. Once the outputs have settled, the Gram
  // matrices change little from one sweep to the next, so it does not matter that the GPU takes the last
  // sweep's.
  using Widths = std::vector<int>;
  const Widths widths = GENERATE(Widths{40, 10}, Widths{40, 40}, Widths{20, 300, 10}, Widths{20, 300, 40});
  const int length = GENERATE(128, 512, 2048);
  Problem problem = Problem::random(
      {widths, Activation::tanh, GENERATE(Loss::squared_error, Loss::cross_entropy)}, 4 * length);
  problem.start.parameters = random_values(problem.net.parameter_count(), 1, -0.1, 0.1);
  for (float& input : problem.inputs) input += 1;
  // The hidden deltas, and with them that change, grow with the root of the number of outputs.
  const auto rate = static_cast<float>(0.1 / length * std::sqrt(10.0 / widths.back()));
  const auto settling = problem.backend(Engine::step);
  settling->train_rows(problem.inputs, problem.labels, rate);
  problem.start.parameters = settling->parameters(Weights::current);
  problem.recipe.engine = Engine::sweep;
  problem.recipe.optimizer.weight_decay = 0.2F;
  problem.start.engine =
      online::SweepMemory{length, true, {1.2F, 0.5F}, widths.back() == 10 ? 0.3F : 0}.saved();
  const auto on_cpu = make_backend(problem.net, problem.recipe, Device::cpu(2));
  on_cpu->restore(problem.start);
  const auto on_gpu = problem.backend(Engine::sweep);
  const PassTotals want = on_cpu->train_rows(problem.inputs, problem.labels, rate);
  const PassTotals got = on_gpu->train_rows(problem.inputs, problem.labels, rate);
  CAPTURE(widths, length, problem.net.loss, want.sweeps, got.sweeps);
  REQUIRE(got.blocks == 4);
  REQUIRE(std::abs(got.sweeps - want.sweeps) <= 2);
  const auto gpu = online::SweepMemory::restored(on_gpu->state().engine);
  const auto cpu = online::SweepMemory::restored(on_cpu->state().engine);
  REQUIRE(std::abs(gpu.gains.output - cpu.gains.output) <= 0.02F);
  REQUIRE(std::abs(gpu.gains.hidden - cpu.gains.hidden) <= 0.02F);
  // A stiffness far too small to shorten a chunk is lost in the rounding of fp16 deltas.
  REQUIRE(std::abs(gpu.stiffness - cpu.stiffness) <= 0.02F * cpu.stiffness + 1e-4F);
}

TEST_CASE("sweep is within 1% of on-line SGD on young nets whose scores hardly show their hidden layers") {
  require_tensor_cores();
  auto problem = any_young_net<Problem>();
  const float rate = GENERATE(0.01F, 0.03F, 0.1F);
  CAPTURE(problem.net.activation, problem.net.classes(), problem.net.loss, rate);
  const auto backend = problem.backend(Engine::sweep);
  backend->train_rows(problem.inputs, problem.labels, rate);
  CHECK(reference::change_error(problem.start.parameters, backend->parameters(Weights::current),
                                Oracle(problem, rate).end) <= 1e-2);
}

TEST_CASE("gains that are far too high cost sweeps and give the right answer") {
  require_tensor_cores();
  Problem problem = Problem::partly_trained(Loss::squared_error, 1024);
  const Oracle oracle(problem, 1e-3F);
  problem.start.engine = online::SweepMemory{1024, true, online::max_gains}.saved();
  REQUIRE(oracle.check(problem, Engine::sweep, 1e-2).sweeps > 8);
}

TEST_CASE("auto trains on-line SGD with weight decay on sweep") {
  require_tensor_cores();
  Problem problem = Problem::random({{841, 1000, 500, 10}}, 1);
  problem.recipe.optimizer.weight_decay = 1e-2F;
  REQUIRE(Problem::train_epoch(*problem.backend(Engine::automatic), 0, 1e-4F).engine == Engine::sweep);
  REQUIRE_THROWS_WITH(problem.backend(Engine::resident), mentions("no weight decay"));
}

}  // namespace perceptile::test
