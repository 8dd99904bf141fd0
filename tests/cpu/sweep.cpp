// The sweep engine.

#include <cmath>

#include "cpu/problems.hpp"
#include "online/block_length.hpp"
#include "perceptile/error.hpp"
#include "reference/sweep.hpp"
#include "support/young_net.hpp"

namespace perceptile::test {
namespace {

bool all_finite(const std::vector<float>& values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

TEST_CASE("sweep is within 1% of on-line SGD over 512 real digits and a mini-batch is not") {
  Problem problem = Problem::partly_trained(GENERATE(Loss::squared_error, Loss::cross_entropy), 512);
  const float decay = GENERATE(0.0F, 0.1F);
  for (const float rate : {1e-3F, 3e-4F, 1e-4F, 1e-5F}) {
    CAPTURE(problem.net.loss, decay, rate);
    problem.recipe.optimizer.weight_decay = decay;
    problem.recipe.engine = Engine::sweep;
    problem.recipe.batch = 1;
    const Oracle oracle(problem, rate);
    const auto swept = problem.backend();
    const PassTotals totals = swept->train_rows(problem.inputs, problem.labels, rate);
    CHECK(oracle.change_error(*swept) <= 0.01);
    CHECK(std::abs(totals.loss - oracle.loss) <= 0.01 * oracle.loss);
    CHECK(totals.engine == Engine::sweep);
    CHECK(totals.swept_samples == 512);
    CHECK(totals.blocks <= 512 / 16);
    CHECK(totals.sweeps >= 2 * totals.blocks);

    problem.recipe.engine = Engine::step;
    problem.recipe.batch = 512;
    const auto batched = problem.backend();
    batched->train_rows(problem.inputs, problem.labels, rate * 512);  // a batch takes the mean gradient
    CHECK(oracle.change_error(*batched) > 0.01);
  }
}

TEST_CASE("sweep is within 1% of on-line SGD on young nets whose scores hardly show their hidden layers") {
  auto problem = any_young_net<Problem>();
  const float rate = GENERATE(0.01F, 0.03F, 0.1F);
  CAPTURE(problem.net.activation, problem.net.classes(), problem.net.loss, rate);
  problem.recipe.engine = Engine::sweep;
  const auto backend = problem.backend();
  backend->train_rows(problem.inputs, problem.labels, rate);
  CHECK(Oracle(problem, rate).change_error(*backend) <= 0.01);
}

TEST_CASE("a block equals as many reference sweeps for any shape and thread count") {
  using Widths = std::vector<int>;
  const Widths widths =
      GENERATE(Widths{9, 4}, Widths{33, 16, 3}, Widths{20, 47, 1, 35, 18}, Widths{11, 9, 70});
  Problem problem = Problem::random({widths, GENERATE(Activation::scaled_tanh, Activation::silu),
                                     GENERATE(Loss::squared_error, Loss::cross_entropy)},
                                    150);
  problem.recipe.engine = Engine::sweep;
  problem.recipe.label_smoothing = 0.1F;
  problem.recipe.optimizer.weight_decay = GENERATE(0.0F, 1.0F);
  const online::Gains gains{1.5F, 0.5F};
  const online::SweepMemory memory{.length = 256, .gains = gains, .stiffness = widths.size() == 3 ? 0.2F : 0};
  problem.start.engine = memory.saved();
  const int threads = GENERATE(1, 2, 6);
  CAPTURE(widths, problem.net.activation, problem.net.loss, problem.recipe.optimizer.weight_decay, threads);
  const auto backend = problem.backend(threads);
  const PassTotals totals = backend->train_rows(problem.inputs, problem.labels, 0.005F);
  REQUIRE(totals.blocks == 1);

  std::vector<double> expected = widened(problem.start.parameters);
  reference::Pass<double> pass(problem.net, widened(problem.inputs));
  for (int i = 0; i < totals.sweeps; ++i)
    reference::sweep<double>(problem.net, expected, problem.labels, problem.step(0.005F), gains,
                             memory.walk_over(150).chunk_rows(), pass);
  reference::commit<double>(problem.net, pass, problem.step(0.005F), expected);
  CHECK(reference::change_error(problem.start.parameters, backend->parameters(Weights::current), expected) <=
        1e-4);
}

TEST_CASE("the engine finds how hard equal rows push on each other") {
  // The net is linear with one output, so a row's delta moves a later row's by the rate times
  // (a . a + 1) + (h . h + 1) * (W . W). Here h is 49 ones, a is 4 ones, and W is 4 halves.
  constexpr float rate = 1e-5F;
  Problem problem =
      Problem::random({{49, 4, 1}, Activation::identity, Loss::squared_error}, online::first_block_length);
  std::ranges::fill(problem.inputs, 1.0F);
  const std::span<float> parameters = problem.start.parameters;
  std::ranges::fill(parameters, 0.5F);
  std::ranges::fill(parameters.first(problem.net.weight_offset(1)), 1.0F / 50);
  problem.recipe.engine = Engine::sweep;
  const float hidden_gain = GENERATE(0.0F, 2.0F);
  problem.start.engine = online::SweepMemory{.gains = {1, hidden_gain}}.saved();
  const auto backend = problem.backend();
  REQUIRE(backend->train_rows(problem.inputs, problem.labels, rate).blocks == 1);
  // A block moves the running mean a quarter of the way.
  const float seen = 4 * online::SweepMemory::restored(backend->state().engine).stiffness;
  CHECK(std::abs(seen / (rate * (5 + hidden_gain * 50)) - 1) <= 0.02F);
}

TEST_CASE("sweep in fp32 is within 1% of on-line SGD on young nets with ReLU") {
  using Widths = std::vector<int>;
  const Widths widths = GENERATE(Widths{20, 100, 8, 2}, Widths{5, 64, 40, 2}, Widths{20, 64, 40, 17});
  Problem problem =
      Problem::random({widths, Activation::relu, GENERATE(Loss::squared_error, Loss::cross_entropy)}, 64);
  const unsigned seed = GENERATE(range(1U, 5U));
  const float rate = GENERATE(0.003F, 0.01F);
  CAPTURE(widths, problem.net.loss, seed, rate);
  problem.start.parameters = random_values(problem.net.parameter_count(), seed, -0.2, 0.2);
  problem.recipe.engine = Engine::sweep;
  const auto backend = problem.backend();
  backend->train_rows(problem.inputs, problem.labels, rate);
  CHECK(Oracle(problem, rate).change_error(*backend) <= 0.01);
}

TEST_CASE("a rate that overflows a long block gives shorter blocks and the right answer") {
  // Linear units do not saturate, and inputs that are much alike make every row push on every other.
  Problem problem = Problem::random({{60, 20, 4}, Activation::identity, Loss::squared_error}, 256);
  for (float& input : problem.inputs) input = 1 + input / 4;
  problem.recipe.engine = Engine::sweep;
  problem.recipe.sweep_tolerance = 1e-4F;
  problem.start.engine = {256};
  constexpr float rate = 0.01F;

  reference::Pass<float> whole(problem.net, problem.inputs);
  for (int i = 0; i < 8; ++i)
    reference::sweep<float>(problem.net, problem.start.parameters, problem.labels, {rate}, {}, 16, whole);
  REQUIRE_FALSE(all_finite(whole.delta.back()));

  const auto backend = problem.backend();
  CHECK(backend->train_rows(problem.inputs, problem.labels, rate).blocks > 1);
  CHECK(Oracle(problem, rate).change_error(*backend) <= 0.01);
  CHECK(backend->state().engine.at(0) < 256);
}

TEST_CASE("a rate at which SGD itself diverges is reported and leaves finite weights") {
  Problem problem = Problem::random({{60, 20, 4}, Activation::relu, Loss::squared_error}, 256);
  problem.recipe.engine = Engine::sweep;
  const float rate = GENERATE(1.0F, 30.0F, 1e4F, 1e12F, 1e30F);
  CAPTURE(rate);
  const auto backend = problem.backend();
  CHECK_THROWS_AS(backend->train_rows(problem.inputs, problem.labels, rate), Diverged);
  CHECK(all_finite(backend->parameters(Weights::current)));
}

TEST_CASE("a swept run resumes bit for bit with the block length and the gains that it had reached") {
  Problem problem = Problem::random({{841, 40, 30, 10}}, 0);
  problem.recipe.engine = Engine::sweep;
  const auto train = [](Backend& backend, int epoch) {
    const float rate = 1e-4F;
    backend.train(*backend.load(digits(), true), epoch, 0, 700, {&rate, 1});
    return backend.state();
  };
  const auto unbroken = problem.backend();
  problem.start = train(*unbroken, 0);
  REQUIRE(problem.start.engine.at(0) != online::first_block_length);
  const BackendState expected = train(*unbroken, 1);
  const BackendState resumed = train(*problem.backend(), 1);
  CHECK(same_bits(resumed.parameters, expected.parameters));
  CHECK(resumed.engine == expected.engine);
  CHECK(resumed.steps == 1400);

  problem.start.engine.resize(1);
  CHECK_FALSE(same_bits(train(*problem.backend(), 1).parameters, expected.parameters));
  problem.start.engine = {};
  const BackendState forgetful = train(*problem.backend(), 1);
  CHECK_FALSE(same_bits(forgetful.parameters, expected.parameters));
  problem.start.engine = {-5};
  CHECK(same_bits(train(*problem.backend(), 1).parameters, forgetful.parameters));
}

}  // namespace
}  // namespace perceptile::test
