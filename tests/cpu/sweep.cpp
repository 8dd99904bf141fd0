// The sweep engine, and the policy that it shares with the GPU.

#include <cmath>
#include <limits>

#include "cpu/problems.hpp"
#include "online/sweep_control.hpp"
#include "reference/sweep.hpp"

namespace perceptile::test {
namespace {

using online::BlockWalk;
using online::Verdict;

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
constexpr float infinity = std::numeric_limits<float>::infinity();

bool all_finite(const std::vector<float>& values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

TEST_CASE("sweep is within 1% of on-line SGD over 512 real digits and a mini-batch is not") {
  Problem problem = Problem::partly_trained(GENERATE(Loss::squared_error, Loss::cross_entropy), 512);
  for (const float rate : {1e-3F, 3e-4F, 1e-4F, 1e-5F}) {
    CAPTURE(problem.net.loss, rate);
    const OnlineOracle oracle(problem, rate);
    problem.recipe.engine = Engine::sweep;
    problem.recipe.batch = 1;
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

TEST_CASE("a block equals as many reference sweeps for any shape and thread count") {
  using Widths = std::vector<int>;
  const Widths widths = GENERATE(Widths{9, 4}, Widths{33, 16, 3}, Widths{20, 47, 1, 35, 18});
  Problem problem = Problem::random(
      {widths, GENERATE(Activation::scaled_tanh, Activation::silu), Loss::cross_entropy}, 150);
  problem.recipe.engine = Engine::sweep;
  problem.recipe.label_smoothing = 0.1F;
  problem.start.engine = {256};
  const int threads = GENERATE(1, 2, 6);
  CAPTURE(widths, problem.net.activation, threads);
  const auto backend = problem.backend(threads);
  const PassTotals totals = backend->train_rows(problem.inputs, problem.labels, 0.005F);
  REQUIRE(totals.blocks == 1);

  std::vector<double> expected = widened(problem.start.parameters);
  reference::Pass<double> pass(problem.net, widened(problem.inputs));
  for (int i = 0; i < totals.sweeps; ++i)
    reference::sweep<double>(problem.net, expected, problem.labels, 0.005F, 0.1F, pass);
  reference::commit<double>(problem.net, pass, 0.005F, expected);
  CHECK(reference::change_error(problem.start.parameters, backend->parameters(Weights::current), expected) <=
        1e-4);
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
    reference::sweep<float>(problem.net, problem.start.parameters, problem.labels, rate, 0, whole);
  REQUIRE_FALSE(all_finite(whole.delta.back()));

  const auto backend = problem.backend();
  CHECK(backend->train_rows(problem.inputs, problem.labels, rate).blocks > 1);
  CHECK(OnlineOracle(problem, rate).change_error(*backend) <= 0.01);
  CHECK(backend->state().engine.at(0) < 256);
}

TEST_CASE("a rate at which SGD itself diverges gives a loss of NaN and finite weights") {
  Problem problem = Problem::random({{60, 20, 4}, Activation::relu, Loss::squared_error}, 256);
  problem.recipe.engine = Engine::sweep;
  const float rate = GENERATE(1.0F, 30.0F, 1e4F, 1e12F, 1e30F);
  CAPTURE(rate);
  const auto backend = problem.backend();
  CHECK(std::isnan(backend->train_rows(problem.inputs, problem.labels, rate).loss));
  CHECK(all_finite(backend->parameters(Weights::current)));
}

TEST_CASE("a swept run resumes bit for bit with the block length that it had reached") {
  Problem problem = Problem::random({{841, 40, 30, 10}}, 0);
  problem.recipe.engine = Engine::sweep;
  const auto train = [](Backend& backend, int epoch) {
    const float rate = 1e-3F;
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

  problem.start.engine = {};
  const BackendState forgetful = train(*problem.backend(), 1);
  CHECK_FALSE(same_bits(forgetful.parameters, expected.parameters));
  problem.start.engine = {-5};
  CHECK(same_bits(train(*problem.backend(), 1).parameters, forgetful.parameters));
}

TEST_CASE("a block is committed only after two sweeps agree within the tolerance") {
  BlockWalk walk = BlockWalk::over(100, 64);
  CHECK(walk.judge(0, 1, 0.01F) == Verdict::again);
  CHECK(walk.judge(1.1e-4F, 1, 0.01F) == Verdict::again);
  CHECK(walk.judge(0.9e-4F, 1, 0.01F) == Verdict::commit);
  CHECK(walk.first == 64);
  CHECK(walk.rows == 36);
  CHECK(walk.judge(not_a_number, 0, 0.01F) == Verdict::again);
  CHECK(walk.judge(0, 0, 0.01F) == Verdict::commit);
  CHECK(walk.done());
  CHECK(walk.blocks == 2);
  CHECK(walk.sweeps == 5);
}

TEST_CASE("a block of over 512 rows must settle further in proportion") {
  BlockWalk walk = BlockWalk::over(2048, 2048);
  walk.judge(0, 1, 0.01F);
  CHECK(walk.judge(0.0026F * 0.0026F, 1, 0.01F) == Verdict::again);
  CHECK(walk.judge(0.0024F * 0.0024F, 1, 0.01F) == Verdict::commit);
}

TEST_CASE("a block that overflows is halved until one row is left and that is divergence") {
  const auto [moved, size] = GENERATE(std::pair{not_a_number, 1.0F}, std::pair{0.0F, not_a_number},
                                      std::pair{infinity, infinity}, std::pair{1.0F, infinity});
  BlockWalk walk = BlockWalk::over(100, 16);
  for (const int rows : {16, 8, 4, 2, 1}) {
    CHECK(walk.rows == rows);
    CHECK(walk.judge(0, 1, 0.01F) == Verdict::again);
    CHECK(walk.judge(moved, size, 0.01F) == (rows > 1 ? Verdict::shorten : Verdict::diverged));
    CHECK(walk.first == 0);
  }
}

TEST_CASE("a block that will not settle is halved and later blocks grow back") {
  BlockWalk walk = BlockWalk::over(1000, 64);
  for (int sweep = 1; sweep < BlockWalk::most_sweeps; ++sweep)
    REQUIRE(walk.judge(1, 1, 0.01F) == Verdict::again);
  CHECK(walk.judge(1, 1, 0.01F) == Verdict::shorten);
  for (const int rows : {32, 64, 64}) {
    CHECK(walk.rows == rows);
    walk.judge(0, 1, 0.01F);
    CHECK(walk.judge(0, 1, 0.01F) == Verdict::commit);
  }
  CHECK(walk.first == 160);
}

TEST_CASE("the block length settles on the cheapest by steps of at most two") {
  const online::BlockCosts costs{
      .sweep = 50, .sweep_per_row = 0.05, .sweep_per_pair = 1e-5, .commit = 30, .commit_per_row = 0.02};
  const double sweeps_per_row = GENERATE(0.0, 0.003, 0.02);
  const auto sweeps_at = [&](int length) { return 2 + sweeps_per_row * length; };
  const auto usable = [&](int length) { return sweeps_at(length) < BlockWalk::most_sweeps / 2.0; };
  const int cheapest = std::ranges::min(online::block_lengths, {}, [&](int length) {
    return usable(length) ? costs.per_sample(length, sweeps_at(length)) : HUGE_VAL;
  });

  int length = GENERATE(16, 2048);
  CAPTURE(sweeps_per_row, length);
  for (int round = 0; round < 10; ++round) {
    BlockWalk walk = BlockWalk::over(1000 * length, length);
    walk.sweeps = static_cast<int>(1000 * sweeps_at(length));
    const int next = online::next_length(walk, costs);
    CHECK((next <= 2 * length && length <= 2 * next));
    length = next;
  }
  CHECK(length == cheapest);
}

TEST_CASE("the block length never falls below the shortest") {
  BlockWalk walk = BlockWalk::over(160, online::block_lengths.front());
  walk.sweeps = 5000;
  CHECK(online::next_length(walk, {1, 1, 1, 1, 1}) == online::block_lengths.front());
}

}  // namespace
}  // namespace perceptile::test
