// The decisions that `sweep` makes alike on the CPU and on the GPU.

#include <cmath>
#include <limits>

#include "online/block_length.hpp"
#include "support/catch.hpp"

namespace perceptile::test {
namespace {

using online::BlockWalk;
using online::Gains;
using online::SweepMemory;
using online::SweepSums;
using online::Verdict;

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr online::StopRule rule{0.01F};

SweepSums moved_by(float share) { return {.size = 1, .moved = share * share}; }

/// The verdict on the last of these movements, which follow a first sweep.
Verdict after(std::initializer_list<float> movements, online::StopRule stop = rule) {
  BlockWalk walk = BlockWalk::over(100, 64);
  Verdict verdict = walk.test_convergence(moved_by(1), stop);
  for (const float movement : movements) {
    REQUIRE(verdict == Verdict::again);
    verdict = walk.test_convergence(moved_by(movement), stop);
  }
  return verdict;
}

TEST_CASE("a block takes two sweeps even if nothing moves") {
  BlockWalk walk = BlockWalk::over(100, 64);
  CHECK(walk.test_convergence(moved_by(0), rule) == Verdict::again);
  CHECK(walk.test_convergence(moved_by(0), rule) == Verdict::commit);
  CHECK(walk.first == 64);
  CHECK(walk.rows == 36);
  CHECK(walk.test_convergence({.moved = not_a_number}, rule) == Verdict::again);
  CHECK(walk.test_convergence({}, rule) == Verdict::commit);
  CHECK(walk.done());
  CHECK(walk.blocks == 2);
  CHECK(walk.sweeps == 4);
}

TEST_CASE("the same movement ends a block that contracts quickly and not one that has stalled") {
  CHECK(after({0.2F, 0.015F}) == Verdict::commit);
  CHECK(after({0.1F, 0.015F}) == Verdict::again);
  CHECK(after({0.1F, 0.015F, 0.016F, 0.0015F}) == Verdict::again);
  CHECK(after({0.1F, 0.015F, 0.016F, 0.0014F}) == Verdict::commit);
}

TEST_CASE("one small ratio after a large one does not end a block") {
  CHECK(after({0.13F, 0.08F, 0.006F}) == Verdict::again);
  CHECK(after({0.5F, 0.08F, 0.006F}) == Verdict::commit);
}

TEST_CASE("a second sweep is trusted as far as earlier blocks' third sweeps bear it out") {
  CHECK(after({0.009F}) == Verdict::commit);
  CHECK(after({0.02F}) == Verdict::again);
  const auto [third, verdict] =
      GENERATE(std::pair{0.0008F, Verdict::commit}, std::pair{0.003F, Verdict::again});
  BlockWalk walk = BlockWalk::over(128, 64);
  for (const float movement : {1.0F, 0.02F, third, 1.0F}) walk.test_convergence(moved_by(movement), rule);
  REQUIRE(walk.blocks == 1);
  CHECK(walk.test_convergence(moved_by(0.02F), rule) == verdict);
}

TEST_CASE("a block that ends exactly does not excuse a large movement in the next") {
  BlockWalk walk = BlockWalk::over(128, 64);
  for (const float movement : {1.0F, 0.05F, 0.0F, 1.0F}) walk.test_convergence(moved_by(movement), rule);
  REQUIRE(walk.blocks == 1);
  CHECK(walk.test_convergence(moved_by(0.1F), rule) == Verdict::again);
}

TEST_CASE("a block may stop sooner if its output layer alone explains how the scores move") {
  const auto [hidden, verdict] = GENERATE(std::pair{0.0F, Verdict::commit}, std::pair{1.0F, Verdict::again});
  SweepSums second = moved_by(0.1F);
  second.add_observation(1, 0, 1);
  second.add_observation(0, 1, hidden);
  BlockWalk walk = BlockWalk::over(64, 64);
  walk.test_convergence(moved_by(1), rule);
  walk.test_convergence(second, rule);
  CHECK(walk.test_convergence(moved_by(0.015F), rule) == verdict);
}

TEST_CASE("ReLU sweeps on until only rounding puts units across the kink") {
  const auto kinked = [](float epsilon) {
    return online::StopRule::of({{2, 2, 2}, Activation::relu}, {}, epsilon);
  };
  CHECK(after({0.011F}, kinked(1e-3F)) == Verdict::again);
  CHECK(after({0.009F}, kinked(1e-3F)) == Verdict::commit);
  CHECK(after({0.02F, 0.009F}, kinked(1e-3F)) == Verdict::again);
  CHECK(after({0.009F}, kinked(1e-7F)) == Verdict::again);
  CHECK(after({0.009F, 0.0003F}, kinked(1e-7F)) == Verdict::commit);
}

TEST_CASE("deltas that a gain holds still have not converged while they would move without it") {
  BlockWalk walk = BlockWalk::over(100, 64);
  walk.test_convergence(moved_by(1), rule);
  CHECK(walk.test_convergence({.size = 1, .moved = 0, .residual = 0.1F}, rule) == Verdict::again);
}

TEST_CASE("a block has not converged while its hidden outputs move") {
  BlockWalk walk = BlockWalk::over(100, 64);
  walk.test_convergence(moved_by(1), rule);
  SweepSums sums = moved_by(0);
  sums.add_hidden_output(1, 0.9F);
  CHECK(walk.test_convergence(sums, rule) == Verdict::again);
}

TEST_CASE("a block that overflows is halved until one row is left and that is divergence") {
  const SweepSums sums =
      GENERATE(SweepSums{1, not_a_number}, SweepSums{not_a_number, 0}, SweepSums{1, 0, not_a_number},
               SweepSums{infinity, infinity}, SweepSums{infinity, 1});
  BlockWalk walk = BlockWalk::over(100, 16);
  for (const int rows : {16, 8, 4, 2, 1}) {
    CHECK(walk.rows == rows);
    CHECK(walk.test_convergence(moved_by(0), rule) == Verdict::again);
    CHECK(walk.test_convergence(sums, rule) == (rows > 1 ? Verdict::shorten : Verdict::diverged));
    CHECK(walk.first == 0);
  }
}

TEST_CASE("a block that will not settle is halved and later blocks grow back") {
  BlockWalk walk = BlockWalk::over(1000, 64);
  for (int sweep = 1; sweep < BlockWalk::max_sweeps; ++sweep)
    REQUIRE(walk.test_convergence(moved_by(1), rule) == Verdict::again);
  CHECK(walk.test_convergence(moved_by(1), rule) == Verdict::shorten);
  for (const int rows : {32, 64, 64}) {
    CHECK(walk.rows == rows);
    walk.test_convergence(moved_by(0), rule);
    CHECK(walk.test_convergence(moved_by(0), rule) == Verdict::commit);
  }
  CHECK(walk.first == 160);
}

/// The gains after many blocks whose scores move as `truth` says.
Gains learnt_from(Gains truth, float v_scale = 1) {
  SweepSums sums = moved_by(0);
  for (const auto& [u, v] : {std::pair{1.0F, 0.5F}, {-2.0F, 1.0F}, {0.5F, 3.0F}})
    sums.add_observation(u, v_scale * v, truth.output * u + truth.hidden * v_scale * v);
  BlockWalk walk = BlockWalk::over(6400, 64);
  while (!walk.done()) walk.test_convergence(sums, rule);
  return walk.gains;
}

TEST_CASE("the gains settle on the least-squares fit within their bounds") {
  const auto near = [](Gains got, Gains want) {
    return std::abs(got.output - want.output) + std::abs(got.hidden - want.hidden) <= 1e-4;
  };
  CHECK(near(learnt_from({1.7F, 0.6F}), {1.7F, 0.6F}));
  CHECK(near(learnt_from({1.7F, 0.6F}, 0), {1.7F, 0}));
  CHECK(near(learnt_from({90, 90}), online::max_gains));
  CHECK(near(learnt_from({-3, -3}), online::min_gains));
  CHECK(learnt_from({infinity, 0}) == Gains{});
}

TEST_CASE("chunks follow the stiffness that the blocks show") {
  BlockWalk walk = BlockWalk::over(100'000, 256);
  const auto chunk_after = [&](float stiffness) {
    SweepSums sums{.size = 1, .shifted = 4, .response = 2, .coupling = 4 * stiffness * stiffness};
    for (int sweep = 0; sweep < 60; ++sweep) walk.test_convergence(sums, rule);
    return walk.chunk_rows();
  };
  CHECK(chunk_after(0.001F) == 16);
  CHECK(chunk_after(0.2F) == 4);
  CHECK(chunk_after(not_a_number) == 4);
  CHECK(chunk_after(1e9F) == 2);
  CHECK(chunk_after(0.1F) == 8);
  CHECK(chunk_after(0.05F) == 16);
}

TEST_CASE("the engine's memory survives saving and what is missing or damaged starts afresh") {
  const SweepMemory memory{384, true, {1.2345678F, 0.3F}, 0.07F};
  std::vector<std::int64_t> saved = memory.saved();
  CHECK(SweepMemory::restored(saved).saved() == saved);
  CHECK(SweepMemory::restored(saved).gains == memory.gains);
  saved[2] = -1;
  CHECK(SweepMemory::restored(saved).gains == Gains{1, 0.3F});
  CHECK(SweepMemory::restored(std::vector<std::int64_t>{512, 1}).saved() == SweepMemory{512, true}.saved());
  CHECK(SweepMemory::restored(std::vector<std::int64_t>{512}).saved() == SweepMemory{512}.saved());
  CHECK(SweepMemory::restored(std::vector<std::int64_t>{-5}).saved() == SweepMemory{}.saved());
}

TEST_CASE("a decay that fp32 would round away in one step still adds up over a block") {
  const online::Decay decay = online::Decay::of(1e-6, 1e-2);
  CHECK(std::abs(decay.lost(1000) / (1 - std::pow(1 - 1e-8, 1000)) - 1) <= 1e-6);
}

TEST_CASE("the block length settles on the cheapest by steps of at most two") {
  const online::BlockCosts costs{
      .sweep = 50, .sweep_per_row = 0.05, .sweep_per_pair = 1e-5, .commit = 30, .commit_per_row = 0.02};
  const double sweeps_per_row = GENERATE(0.0, 0.003, 0.02);
  const auto sweeps_at = [&](int length) { return 2 + sweeps_per_row * length; };
  const auto usable = [&](int length) { return sweeps_at(length) < BlockWalk::max_sweeps / 2.0; };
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

TEST_CASE("a walk of less than a block can only shorten the length") {
  const online::BlockCosts costs{
      .sweep = 50, .sweep_per_row = 0.2, .sweep_per_pair = 0, .commit = 30, .commit_per_row = 0};
  const auto [sweeps, length] = GENERATE(std::pair{2, 1024}, std::pair{20, 512});
  SweepMemory memory{1024};
  BlockWalk walk = memory.walk_over(1000);
  walk.sweeps = sweeps;
  memory.learn_from(walk, costs);
  CHECK(memory.length == length);
}

TEST_CASE("the block length never falls below the shortest") {
  BlockWalk walk = BlockWalk::over(160, online::block_lengths.front());
  walk.sweeps = 5000;
  CHECK(online::next_length(walk, {1, 1, 1, 1, 1}) == online::block_lengths.front());
}

}  // namespace
}  // namespace perceptile::test
