// The `batch` engine's graphs, and its packed state on large nets.
#include <bit>

#include "engine/cuda/step_graphs.hpp"
#include "gpu/problems.hpp"

namespace perceptile::test {
namespace {

/// It has just enough weights to be packed.
Problem large_problem(const Optimizer& optimizer) {
  require_tensor_cores();
  Problem problem = Problem::random({{1030, 1501, 370, 10}, Activation::silu, Loss::cross_entropy}, 25);
  problem.recipe.batch = 9;
  problem.recipe.precision = Precision::bf16;
  problem.recipe.optimizer = optimizer;
  return problem;
}

bool are_bf16(const std::vector<float>& values) {
  return std::ranges::all_of(values,
                             [](float value) { return std::bit_cast<std::uint32_t>(value) << 16U == 0; });
}

}  // namespace

TEST_CASE("steps that replay from graphs give the bits of steps that are launched one by one") {
  require_tensor_cores();
  constexpr int batch = 3;
  constexpr std::int64_t run_steps = cuda::StepGraphs::run_steps;
  const std::int64_t steps = GENERATE_COPY(std::int64_t{5}, run_steps + 2, 3 * run_steps + 7);
  const bool has_labels = GENERATE(true, false);
  CAPTURE(steps, has_labels);
  const std::int64_t rows = steps * batch - 1;
  Problem problem = Problem::random({{21, 140, 5}, Activation::silu, Loss::cross_entropy}, rows);
  if (!has_labels) problem.use_float_targets();
  problem.recipe.batch = batch;
  problem.recipe.optimizer = {.kind = Optimizer::Kind::adamw, .weight_decay = 0.1F};
  const Split table{1, 21, problem.inputs, problem.labels, std::vector<std::string>(21)};

  const auto replayed = problem.backend(Engine::batch);
  const auto direct = problem.backend(Engine::batch);
  const auto split = replayed->load(table, false, problem.float_targets);
  for (int epoch = 0; epoch < 4; ++epoch) {
    const std::vector<float> rates = random_values(steps, epoch, 1e-4, 1e-2);
    const PassTotals got = replayed->train(*split, epoch, 0, rows, rates);
    PassTotals want;
    for (std::int64_t step = 0; step < steps; ++step) {
      // An allocation drops the graphs, so each of these steps is launched anew.
      const auto loaded = direct->load(table, false, problem.float_targets);
      const PassTotals one =
          direct->train(*loaded, epoch, step * batch, std::min<std::int64_t>(batch, rows - step * batch),
                        {&rates[step], 1});
      want.loss += one.loss;
      want.errors += one.errors;
    }
    REQUIRE(std::abs(got.loss - want.loss) <= 1e-6 * want.loss);
    REQUIRE(got.errors == want.errors);
    REQUIRE(same_bits(replayed->parameters(Weights::current), direct->parameters(Weights::current)));
  }
  REQUIRE_FALSE(same_bits(replayed->parameters(Weights::current), problem.start.parameters));
}

TEST_CASE("a large net in bf16 follows each optimiser and resumes bit for bit") {
  Problem problem = large_problem(GENERATE(Optimizer{.weight_decay = 0.01F}, Optimizer{.momentum = 0.9F},
                                           Optimizer{.kind = Optimizer::Kind::adamw, .epsilon = 1e-2F}));
  const Oracle oracle(problem, 1e-3F);
  for (const gemm::Card& card : require_tensor_cores()) {
    problem.card = card;
    oracle.check(problem, Engine::batch, 3e-2);
    const auto unbroken = problem.backend(Engine::batch);
    const auto resumed = problem.backend(Engine::batch);
    problem.train(*unbroken, 1e-3F);
    resumed->restore(unbroken->state());
    for (int pass = 0; pass < 3; ++pass) problem.train(*unbroken, 1e-3F);
    for (int pass = 0; pass < 3; ++pass) problem.train(*resumed, 1e-3F);
    REQUIRE(same_bits(resumed->state().parameters, unbroken->state().parameters));
    REQUIRE(same_bits(resumed->state().moments, unbroken->state().moments));
  }
}

TEST_CASE("only a large net in bf16 has bf16 moments") {
  const auto moments_of = [](const Problem& problem) {
    const auto backend = problem.backend(Engine::batch);
    problem.train(*backend, 1e-3F);
    return backend->state().moments;
  };
  Problem problem = large_problem({.kind = Optimizer::Kind::adamw});
  REQUIRE(are_bf16(moments_of(problem)));
  Problem small = Problem::random({{1030, 1501, 360, 10}}, 9);
  small.recipe = problem.recipe;
  REQUIRE_FALSE(are_bf16(moments_of(small)));
  problem.recipe.precision = Precision::fp16;
  REQUIRE_FALSE(are_bf16(moments_of(problem)));
}

}  // namespace perceptile::test
