// The back end against the oracle, and against itself.

#include <cblas.h>
#include <omp.h>

#include <cmath>
#include <limits>
#include <thread>

#include "cpu/problems.hpp"
#include "reference/deform.hpp"
#include "support/activations.hpp"

namespace perceptile::test {
namespace {

constexpr Optimizer with_momentum{.momentum = 0.9F, .weight_decay = 0.1F};
// With a tiny epsilon, AdamW turns the rounding in a gradient near zero into a step of full size.
constexpr Optimizer adamw{.kind = Optimizer::Kind::adamw, .epsilon = 1e-4F, .weight_decay = 0.1F};

/// Large enough for the on-line engine to use five shares.
Network digit_net() { return {{841, 90, 70, 50, 10}}; }

/// The ways to train whose bits do not depend on where a pass is cut.
Problem any_stepwise_problem() {
  Problem problem = Problem::random(digit_net(), 50);
  const int kind = GENERATE(0, 1, 2);
  if (kind > 0) {
    problem.recipe.batch = 8;
    problem.recipe.optimizer = kind == 1 ? with_momentum : adamw;
  }
  return problem;
}

void check_online_step(const Problem& problem, int threads, cpu::InstructionSet set) {
  CAPTURE(problem.net.widths, problem.net.activation, problem.net.loss, threads, set);
  const Oracle oracle(problem, 0.01F);
  const auto backend = problem.backend(threads, set);
  const PassTotals totals = backend->train_rows(problem.inputs, problem.labels, 0.01F);
  CHECK(oracle.change_error(*backend) <= 1e-4);
  CHECK(std::abs(totals.loss - oracle.loss) <= 1e-5 * oracle.loss);
}

TEST_CASE("step is within 0.1% of on-line SGD in double over 256 real digits") {
  const Problem problem = Problem::partly_trained(GENERATE(Loss::squared_error, Loss::cross_entropy), 256);
  const auto backend = problem.backend();
  CHECK(backend->engine() == Engine::step);
  CHECK(backend->train_rows(problem.inputs, problem.labels, 1e-3F).engine == Engine::step);
  CHECK(Oracle(problem, 1e-3F).change_error(*backend) <= 1e-3);
  CHECK(backend->state().steps == 256);
}

TEST_CASE("step is on-line SGD for every activation and loss with smoothed labels") {
  const Activation activation = any_activation();
  Problem problem =
      Problem::random({{37, 33, 18, 5}, activation, GENERATE(Loss::squared_error, Loss::cross_entropy)}, 20);
  problem.recipe.label_smoothing = 0.1F;
  check_online_step(problem, 1, any_instruction_set());
}

TEST_CASE("step is on-line SGD for any shape and thread count") {
  using Widths = std::vector<int>;
  const Widths widths =
      GENERATE(Widths{1, 1, 2}, Widths{130, 701}, Widths{300, 401, 3}, Widths{255, 256, 3, 257, 128, 17},
               Widths{15, 16, 17, 31, 32, 33, 300, 300, 2});
  const int threads = GENERATE(1, 2, 3, 100);
  check_online_step(Problem::random({widths, Activation::tanh, Loss::cross_entropy}, 9), threads,
                    any_instruction_set());
}

TEST_CASE("mini-batches follow the oracle under every optimiser with a ragged last batch") {
  // Large batches split the gradients by rows, and small ones by tiles.
  const std::size_t count = GENERATE(37, 1003);
  Problem problem = Problem::random({{53, 40, 19, 7},
                                     GENERATE(Activation::scaled_tanh, Activation::silu),
                                     GENERATE(Loss::squared_error, Loss::cross_entropy)},
                                    static_cast<int>(count));
  problem.recipe.optimizer =
      GENERATE(Optimizer{.weight_decay = 0.1F}, Optimizer{with_momentum}, Optimizer{adamw});
  problem.recipe.batch =
      GENERATE_COPY(count == 37 ? 1 : 500, count == 37 ? 16 : 100, std::numeric_limits<int>::max());
  problem.recipe.label_smoothing = 0.1F;
  const std::size_t batch = problem.recipe.batch;
  CAPTURE(problem.net.activation, problem.net.loss, problem.recipe.optimizer.kind, batch);

  std::vector<double> expected = widened(problem.start.parameters);
  std::vector<double> moments(expected.size() * reference::moment_count(problem.recipe.optimizer));
  const std::vector<double> inputs = widened(problem.inputs);
  double loss = 0;
  std::int64_t steps = 0;
  for (std::size_t first = 0; first < count; first += batch) {
    const std::size_t rows = std::min(batch, count - first);
    loss += reference::train_batch<double>(problem.net, problem.recipe, expected, moments,
                                           std::span(inputs).subspan(first * 53, rows * 53),
                                           problem.targets().from(first), 0.01F, ++steps);
  }

  const auto backend = problem.backend(GENERATE(1, 6), any_instruction_set());
  CHECK(std::abs(backend->train_rows(problem.inputs, problem.labels, 0.01F).loss - loss) <= 1e-5 * loss);
  const BackendState state = backend->state();
  CHECK(reference::change_error(problem.start.parameters, state.parameters, expected) <= 1e-4);
  CHECK(max_error(state.moments, moments) <= 1e-4);
  CHECK(state.steps == steps);
}

TEST_CASE("a layer whose gradient takes several strips follows the oracle") {
  Problem problem = Problem::random({{900, 700, 3}}, 8);
  problem.recipe.optimizer = with_momentum;
  problem.recipe.batch = 8;
  std::vector<double> expected = widened(problem.start.parameters);
  std::vector<double> moments(expected.size());
  reference::train_batch<double>(problem.net, problem.recipe, expected, moments, widened(problem.inputs),
                                 problem.targets(), 0.01F, 1);
  const auto backend = problem.backend(GENERATE(1, 2));
  backend->train_rows(problem.inputs, problem.labels, 0.01F);
  CHECK(reference::change_error(problem.start.parameters, backend->state().parameters, expected) <= 1e-4);
  CHECK(max_error(backend->state().moments, moments) <= 1e-4);
}

TEST_CASE("a pass over a split equals its deformed rows given batch by batch at their own rates") {
  Problem problem = any_stepwise_problem();
  const cpu::Index batch = problem.recipe.batch;
  constexpr cpu::Index first = 16;
  constexpr cpu::Index count = 1043;  // more than one chunk
  std::vector<float> rates(problem.recipe.online() ? 1 : ceil_div(count, batch));
  for (std::size_t step = 0; step < rates.size(); ++step)
    rates[step] = 1e-3F / static_cast<float>(1 + step % 5);
  const auto whole = problem.backend();
  const PassTotals totals = whole->train(*whole->load(digits(), true), 3, first, count, rates);

  const cpu::Epoch epoch{&digits(), &problem.recipe, 3, true};
  std::vector<float> inputs(count * 841);
  cpu::deform(epoch, first, inputs);
  const auto pieces = problem.backend();
  const cpu::Index piece = problem.recipe.online() ? 97 : batch;
  PassTotals sums;
  for (cpu::Index done = 0; done < count; done += piece) {
    std::vector<std::int32_t> labels(std::min(piece, count - done));
    for (cpu::Index row = 0; row < std::ssize(labels); ++row)
      labels[row] = digits().labels[epoch.sample(first + done + row)];
    const PassTotals part = pieces->train_rows(std::span(inputs).subspan(done * 841, labels.size() * 841),
                                               labels, rates[done / batch % rates.size()]);
    sums.loss += part.loss;
    sums.errors += part.errors;
  }
  CHECK(same_bits(whole->parameters(Weights::current), pieces->parameters(Weights::current)));
  CHECK(totals.errors == sums.errors);
  CHECK(std::abs(totals.loss - sums.loss) <= 1e-12 * sums.loss);
}

TEST_CASE("errors are counted with the first of equal scores winning and not at all if one is infinite") {
  Problem problem = Problem::random({{841, 10}}, 0);
  std::ranges::fill(problem.start.parameters, 0.0F);
  float* biases = &problem.start.parameters[problem.net.bias_offset(0)];
  biases[3] = biases[7] = 1;
  Split split = digits();
  std::ranges::replace(split.labels, 9, 7);  // so that the two classes differ in size
  const auto errors = [&] {
    const auto backend = problem.backend();
    const Tally tally = backend->tally(*backend->load(split, true), Accuracy::exact);
    return tally.finite ? std::optional(tally.errors) : std::nullopt;
  };
  CHECK(errors() == std::ssize(split.labels) - std::ranges::count(split.labels, 3));
  biases[9] = -INFINITY;
  CHECK_FALSE(errors().has_value());
}

TEST_CASE("a run that is saved and restored at every cut ends with the same bits") {
  Problem problem = any_stepwise_problem();
  const std::int64_t batch = problem.recipe.batch;
  const float rate = 1e-3F;
  const auto unbroken = problem.backend(3);
  unbroken->train(*unbroken->load(digits(), true), 0, 0, 12 * batch, {&rate, 1});

  std::int64_t first = 0;
  for (const std::int64_t steps : {1, 2, 0, 9}) {
    const auto backend = problem.backend(3);
    backend->train(*backend->load(digits(), true), 0, first, steps * batch, {&rate, 1});
    problem.start = backend->state();
    first += steps * batch;
  }
  const BackendState expected = unbroken->state();
  CHECK(same_bits(problem.start.parameters, expected.parameters));
  CHECK(same_bits(problem.start.moments, expected.moments));
  CHECK(problem.start.steps == 12);
}

TEST_CASE("the bits are the same when OpenMP grants fewer threads or other runs compete for the cores") {
  const Problem problem = any_stepwise_problem();
  const auto trained = [&] {
    const auto backend = problem.backend(5);
    backend->train_rows(problem.inputs, problem.labels, 1e-3F);
    return backend->parameters(Weights::current);
  };
  const std::vector<float> expected = trained();

  const int levels = omp_get_max_active_levels();
  omp_set_max_active_levels(0);
  CHECK(same_bits(trained(), expected));
  omp_set_max_active_levels(levels);

  openblas_set_num_threads(2);
  const int blas_threads = openblas_get_num_threads();
  std::vector<std::vector<float>> results(4);
  {
    std::vector<std::jthread> runs;
    runs.reserve(results.size());
    for (std::vector<float>& result : results) runs.emplace_back([&] { result = trained(); });
  }
  for (const std::vector<float>& result : results) CHECK(same_bits(result, expected));
  CHECK(openblas_get_num_threads() == blas_threads);
}

TEST_CASE("scores are the oracle's for the undeformed split and training counts their errors") {
  Problem problem = Problem::random({{841, 21, 10}, Activation::relu, Loss::cross_entropy}, 0);
  Split split = digits();
  auto& pixels = std::get<std::vector<std::uint8_t>>(split.pixels);
  split.labels.resize(1030);  // more than one chunk
  pixels.resize(split.count() * 784);
  std::vector<float> inputs(split.count() * 841);
  for (std::size_t i = 0; i < split.count(); ++i) {
    reference::deform<std::uint8_t>({&pixels[i * 784], 28, 28}, {}, {.enabled = false}, {}, false,
                                    &inputs[i * 841]);
  }
  const auto pass = reference::propagate<double>(problem.net, widened(problem.start.parameters),
                                                 widened(inputs), split.labels, 0);
  std::int64_t errors = 0;
  for (std::size_t i = 0; i < split.count(); ++i) {
    errors += reference::best_class(10, &pass.z.back()[i * 10]) == split.labels[i] ? 0 : 1;
  }

  problem.recipe.batch = GENERATE(1, 100);
  const auto backend = problem.backend(3);
  CHECK(max_error(backend->scores(*backend->load(split, true), Weights::current, Accuracy::fast),
                  pass.z.back()) <= 1e-5);
  CHECK(backend->train_rows(inputs, split.labels, 0).errors == errors);
}

TEST_CASE("the best weights change only when told to") {
  const Problem problem = Problem::random(digit_net(), 5);
  const auto backend = problem.backend();
  const auto split = backend->load(digits(), true);
  const std::vector<float> before = backend->scores(*split, Weights::current, Accuracy::exact);
  backend->train_rows(problem.inputs, problem.labels, 0.01F);
  CHECK(same_bits(backend->parameters(Weights::best), problem.start.parameters));
  CHECK(same_bits(backend->scores(*split, Weights::best, Accuracy::exact), before));
  backend->keep_as_best();
  CHECK(same_bits(backend->parameters(Weights::best), backend->parameters(Weights::current)));
  CHECK_FALSE(same_bits(backend->parameters(Weights::best), problem.start.parameters));
}

TEST_CASE("a weight that is NaN shows in the loss") {
  Problem problem = any_stepwise_problem();
  problem.net.activation = GENERATE(Activation::scaled_tanh, Activation::relu, Activation::silu);
  problem.start.parameters[0] = std::nanf("");
  CHECK(std::isnan(problem.backend()->train_rows(problem.inputs, problem.labels, 1e-3F).loss));
}

TEST_CASE("every engine trains with every activation") {
  Problem problem = Problem::random({{40, 70, 30, 5}, any_activation(), Loss::cross_entropy}, 70);
  problem.start.parameters = random_values(problem.net.parameter_count(), 1, -0.4, 0.4);
  problem.recipe.sweep_tolerance = 2e-3F;
  Oracle(problem, 5e-3F).check(problem, Engine::sweep, 1e-2);
  problem.recipe.batch = 35;
  Oracle(problem, 1e-2F).check(problem, Engine::step, 1e-3);
}

TEST_CASE("every engine trains toward float targets") {
  Problem problem = Problem::random(
      {{21, 34, 18, GENERATE(5, 19)}, Activation::silu, GENERATE(Loss::squared_error, Loss::cross_entropy)},
      70);
  problem.use_float_targets();
  problem.recipe.label_smoothing = 0.1F;
  problem.recipe.sweep_tolerance = 2e-3F;
  const Oracle online(problem, 1e-2F);
  CHECK(online.check(problem, Engine::step, 1e-3).errors == 0);
  online.check(problem, Engine::sweep, 1e-2);
  problem.recipe.batch = 40;
  Oracle(problem, 1e-1F).check(problem, Engine::step, 1e-3);
}

TEST_CASE("a linear net learns the line that its float targets lie on") {
  Problem problem = Problem::random({{2, 1}}, 4000);
  problem.net.activation = Activation::relu;
  for (std::size_t row = 0; row < 4000; ++row)
    problem.float_targets.push_back(3 * problem.inputs[2 * row] - 2 * problem.inputs[2 * row + 1] + 5);
  const auto backend = problem.backend();
  problem.train(*backend, 0.05F);
  CHECK(max_error(backend->parameters(Weights::current), std::vector{3.0F, -2.0F, 5.0F}) <= 1e-4);
}

TEST_CASE("a table is shuffled on its way to every engine") {
  check_shuffled_table(Problem::random({{7, 20, 5}}, 70), GENERATE(Engine::step, Engine::sweep));
}

TEST_CASE("engines that need a GPU and nets that cannot fit are refused") {
  const auto make = [](const Network& net, Engine engine, int batch = 1) {
    Recipe recipe;
    recipe.engine = engine;
    recipe.batch = batch;
    return make_backend(net, recipe, Device::cpu(1));
  };
  constexpr int vast = std::numeric_limits<int>::max();
  CHECK_THROWS_WITH(make(digit_net(), Engine::resident), mentions("resident needs a GPU"));
  CHECK_THROWS_WITH(make(digit_net(), Engine::batch, 8), mentions("batch needs a GPU"));
  CHECK_THROWS_WITH(make(digit_net(), Engine::sweep, 8), mentions("on-line"));
  CHECK_THROWS_WITH(make({{841, 2'000'000, 2'000'000, 10}}, Engine::step), mentions("cannot fit in memory"));
  CHECK_THROWS_WITH(make({{vast, vast, vast, vast, vast, vast}}, Engine::step),
                    mentions("cannot fit in memory"));
}

TEST_CASE("arguments that do not match the net are refused") {
  const Problem problem = Problem::random(digit_net(), 2);
  const auto backend = problem.backend();
  const auto split = backend->load(digits(), true);
  const std::vector<float> rates{0.1F, 0.1F};
  CHECK_THROWS_WITH(backend->restore({}), mentions("does not match"));
  CHECK_THROWS_WITH(backend->train_rows(problem.inputs, std::vector{1}, 0.1F), mentions("841 inputs"));
  CHECK_THROWS_WITH(backend->train_rows(problem.inputs, std::vector{1, 10}, 0.1F), mentions("label 10"));
  CHECK_THROWS_WITH(backend->train(*split, 0, 0, 2, rates), mentions("one rate"));
  CHECK_THROWS_WITH(backend->train(*split, 0, 3999, 2, {rates.data(), 1}), mentions("beyond the end"));
  CHECK(same_bits(backend->parameters(Weights::current), problem.start.parameters));
}

}  // namespace
}  // namespace perceptile::test
