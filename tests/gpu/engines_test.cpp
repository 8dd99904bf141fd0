// The engines against the reference loops in double, on random nets and on real digits.
#include "engine/backend.hpp"
#include "engine/cpu/platform.hpp"
#include "engine/cuda/costs.hpp"
#include "gpu/problems.hpp"
#include "online/resident_plan.hpp"
#include "train/initial_net.hpp"
#include "train/regression_checks.hpp"

namespace perceptile::test {

TEST_CASE("step and resident are within a thousandth of on-line SGD on real digits") {
  for (const Loss loss : {Loss::squared_error, Loss::cross_entropy}) {
    const Problem problem = Problem::partly_trained(loss, 256);
    const Oracle oracle(problem, 1e-3F);
    oracle.check(problem, Engine::step, 1e-3);
    oracle.check(problem, Engine::resident, 1e-3);
  }
}

TEST_CASE("the on-line engines take any widths and depth with each activation") {
  for (const Network& net :
       {Network{{1, 1, 2}, Activation::tanh, Loss::squared_error},
        Network{{37, 601, 3}, Activation::relu, Loss::cross_entropy},
        Network{{2700, 5, 2801, 9, 301}, Activation::silu, Loss::cross_entropy},
        Network{{13, 70, 71, 72, 73, 74, 75, 76, 10}, Activation::scaled_tanh, Loss::squared_error}}) {
    Problem problem = Problem::random(net, 70);
    problem.recipe.label_smoothing = 0.1F;
    problem.recipe.sweep_tolerance = 2e-3F;  // each part must meet the bound, and not only the whole
    if (net.layers() > 4) problem.start.parameters = random_values(net.parameter_count(), 1, -0.2, 0.2);
    const Oracle oracle(problem, 5e-3F);
    oracle.check(problem, Engine::step, 1e-3);
    oracle.check(problem, Engine::resident, 1e-3);
    if (problem.card.path != gemm::Path::none && net.activation != Activation::relu)
      oracle.check(problem, Engine::sweep, 1e-2);
  }
}

TEST_CASE("resident follows the oracle within one cluster and without", "[sanitize]") {
  for (const Network& net : {Network{{841, 300, 100, 10}, Activation::scaled_tanh, Loss::squared_error},
                             Network{{896, 448, 128, 16}, Activation::silu, Loss::cross_entropy},
                             Network{{30, 57, 33, 3}, Activation::sigmoid, Loss::cross_entropy},
                             Network{{131, 100, 7}, Activation::relu, Loss::cross_entropy}}) {
    for (const int rows : {1, 2, 11}) {
      Problem problem = Problem::random(net, rows);
      if (rows == 2) problem.use_float_targets();
      const Oracle oracle(problem, 0.02F);
      for (const gemm::Path path : {problem.card.path, gemm::Path::none}) {
        CAPTURE(rows, path);
        problem.card.path = path;
        oracle.check(problem, Engine::resident, 1e-3);
        const auto trained = [&] {
          const auto backend = problem.backend(Engine::resident);
          problem.train(*backend, oracle.rate);
          return backend->parameters(Weights::current);
        };
        const std::vector<float> got = trained();
        REQUIRE(max_error(got, oracle.end) <= 1e-3 * max_error(oracle.start, oracle.end));
        REQUIRE(same_bits(trained(), got));
      }
    }
  }
}

TEST_CASE("a net with no hidden layer goes to another engine than resident") {
  const Problem problem = Problem::random({{20, 5}, Activation::tanh, Loss::cross_entropy}, 9);
  REQUIRE_THROWS_WITH(problem.backend(Engine::resident), mentions("hidden layers"));
  Oracle(problem, 1e-2F).check(problem, Engine::automatic, 1e-3);
}

TEST_CASE("resident is right on the paper's nets with and without their compiled plans") {
  for (const char* name : {"paper-1", "paper-2", "paper-3", "paper-4", "paper-5"}) {
    Problem problem = Problem::random(network_of(Recipe::preset(name), 10), 6);
    const Oracle oracle(problem, 1e-3F);
    oracle.check(problem, Engine::resident, 1e-3);
    problem.card.path = gemm::Path::none;
    oracle.check(problem, Engine::resident, 1e-3);
  }
}

TEST_CASE("resident is right with weights in registers and shared memory and L2 at once", "[sanitize]") {
  Problem problem = Problem::random({{301, 200, 190, 63, 30, 10}}, 6);
  problem.card.multiprocessors = 6;
  problem.card.shared_bytes = 48 * 1024;
  const auto plan = online::ResidentPlan::of(problem.net.widths, problem.card);
  REQUIRE(plan->layers[0].home == online::Home::partly_global);
  REQUIRE(plan->layers[0].shared_groups > 0);
  REQUIRE(plan->layers[2].home == online::Home::large_tile);
  REQUIRE(plan->layers[3].home == online::Home::small_tile);
  const Oracle oracle(problem, 1e-2F);
  oracle.check(problem, Engine::resident, 1e-3);
  problem.card.shared_bytes = 64 * 1024;
  REQUIRE(online::ResidentPlan::of(problem.net.widths, problem.card)->layers[0].home == online::Home::shared);
  oracle.check(problem, Engine::resident, 1e-3);
}

TEST_CASE("resident gives the same bits however its samples are cut into launches") {
  constexpr int rows = 23;
  const auto compare = [](const Problem& problem) {
    CAPTURE(problem.net.widths);
    const std::size_t width = problem.net.inputs();
    const auto train = [&](std::size_t launch_rows) {
      const auto backend = problem.backend(Engine::resident);
      for (std::size_t first = 0; first < rows; first += launch_rows) {
        const std::size_t count = std::min(launch_rows, rows - first);
        backend->train_rows(std::span(problem.inputs).subspan(first * width, count * width),
                            std::span(problem.labels).subspan(first, count), 1e-3F);
      }
      return backend->parameters(Weights::current);
    };
    const auto whole = train(rows);
    REQUIRE_FALSE(same_bits(whole, problem.start.parameters));
    for (const int launch_rows : {1, 7}) REQUIRE(same_bits(train(launch_rows), whole));
  };
  compare(Problem::random(network_of(Recipe::preset("paper-4"), 10), rows));
  Problem overflowing = Problem::random({{301, 200, 190, 63, 30, 10}, Activation::silu}, rows);
  overflowing.card.multiprocessors = 6;
  overflowing.card.shared_bytes = 48 * 1024;
  compare(overflowing);
}

TEST_CASE("mini-batches follow each optimiser with a ragged last batch") {
  for (const Optimizer& optimizer :
       {Optimizer{.weight_decay = 0.01F}, Optimizer{.momentum = 0.9F},
        Optimizer{.kind = Optimizer::Kind::adamw, .epsilon = 1e-3F, .weight_decay = 0.05F}}) {
    Problem problem = Problem::random({{75, 125, 67, 10}, Activation::silu, Loss::cross_entropy}, 3 * 97 + 1);
    problem.recipe.optimizer = optimizer;
    problem.recipe.batch = 97;
    problem.recipe.label_smoothing = 0.03F;
    const Oracle oracle(problem, 1e-2F);
    oracle.check(problem, Engine::step, 1e-3);
    if (problem.card.path == gemm::Path::none) continue;
    for (const gemm::Card& card : require_tensor_cores()) {
      problem.card = card;
      problem.recipe.precision = Precision::fp16;
      for (const Engine engine : {Engine::batch, Engine::fused}) oracle.check(problem, engine, 4e-3);
      problem.recipe.precision = Precision::bf16;
      for (const Engine engine : {Engine::batch, Engine::fused}) oracle.check(problem, engine, 3e-2);
    }
  }
}

TEST_CASE("every engine runs on a small net", "[sanitize]") {
  require_tensor_cores();
  Problem problem = Problem::random({{21, 34, 18, 5}}, 66);
  const Oracle online(problem, 1e-3F);
  online.check(problem, Engine::step, 1e-3);
  online.check(problem, Engine::sweep, 1e-2);
  problem.recipe.batch = 40;
  for (const Optimizer& optimizer :
       {Optimizer{.momentum = 0.9F}, Optimizer{.kind = Optimizer::Kind::adamw, .epsilon = 1e-2F}}) {
    problem.recipe.optimizer = optimizer;
    const Oracle batches(problem, 1e-2F);
    batches.check(problem, Engine::step, 1e-3);
    for (const Engine engine : {Engine::batch, Engine::fused}) batches.check(problem, engine, 3e-2);
  }
}

TEST_CASE("a batch that is too long for one launch of resident is trained in several") {
  Problem problem = Problem::random({{3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2}}, 9000);
  problem.start.parameters = random_values(problem.net.parameter_count(), 1, -1, 1);
  const auto plan = online::ResidentPlan::of(problem.net.widths, problem.card);
  REQUIRE(cuda::resident_launch_rows(plan.value(), problem.card) < 6000);
  const auto whole = problem.backend(Engine::resident);
  const auto halves = problem.backend(Engine::resident);
  double loss = 0;
  for (const std::size_t first : {0, 4500}) {
    loss += halves
                ->train_rows(std::span(problem.inputs).subspan(3 * first, 13500),
                             std::span(problem.labels).subspan(first, 4500), 1e-3F)
                .loss;
  }
  REQUIRE(std::abs(problem.train(*whole, 1e-3F).loss - loss) <= 1e-5 * loss);
  REQUIRE(same_bits(whole->parameters(Weights::current), halves->parameters(Weights::current)));
}

TEST_CASE("every engine trains with every activation") {
  require_tensor_cores();
  for (const reference::ActivationInfo& activation : reference::activations) {
    Problem problem = Problem::random({{40, 70, 30, 5}, activation.id, Loss::cross_entropy}, 70);
    problem.start.parameters = random_values(problem.net.parameter_count(), 1, -0.4, 0.4);
    problem.recipe.sweep_tolerance = 2e-3F;
    const Oracle online(problem, 5e-3F);
    online.check(problem, Engine::step, 1e-3);
    online.check(problem, Engine::resident, 1e-3);
    if (activation.kinked) continue;  // 16-bit rounding moves units across the kink, which other tests bound
    online.check(problem, Engine::sweep, 1e-2);
    problem.recipe.batch = 35;
    for (const Engine engine : {Engine::batch, Engine::fused})
      Oracle(problem, 1e-2F).check(problem, engine, 3e-2);
  }
}

TEST_CASE("no engine keeps weights beside the net's own in the units that pad a layer") {
  require_tensor_cores();
  for (const reference::ActivationInfo& activation : reference::activations) {
    Problem problem = Problem::random({{40, 70, 30, 5}, activation.id, Loss::cross_entropy}, 70);
    for (const Engine engine : {Engine::sweep, Engine::batch, Engine::fused}) {
      CAPTURE(activation.name, engine);
      problem.recipe.batch = engine == Engine::sweep ? 1 : 35;
      const auto unbroken = problem.backend(engine);
      const auto resumed = problem.backend(engine);
      problem.train(*unbroken, 1e-2F);
      resumed->restore(unbroken->state());
      problem.train(*unbroken, 1e-2F);
      problem.train(*resumed, 1e-2F);
      REQUIRE(same_bits(resumed->parameters(Weights::current), unbroken->parameters(Weights::current)));
    }
  }
}

TEST_CASE("every engine trains toward float targets", "[sanitize]") {
  require_tensor_cores();
  Problem problem = Problem::random(
      {{21, 34, 18, GENERATE(5, 19)}, Activation::silu, GENERATE(Loss::squared_error, Loss::cross_entropy)},
      70);
  problem.use_float_targets();
  problem.recipe.label_smoothing = 0.1F;
  problem.recipe.sweep_tolerance = 2e-3F;
  // From smaller weights, the first layer would change by little more than fp32's rounding.
  problem.start.parameters = random_values(problem.net.parameter_count(), 1, -0.4, 0.4);
  const Oracle online(problem, 5e-3F);
  REQUIRE(online.check(problem, Engine::step, 1e-3).errors == 0);
  online.check(problem, Engine::resident, 1e-3);
  online.check(problem, Engine::sweep, 1e-2);
  problem.recipe.batch = 40;
  for (const Engine engine : {Engine::batch, Engine::fused})
    Oracle(problem, 1e-2F).check(problem, engine, 3e-2);
}

TEST_CASE("every engine learns a regression on a table and on images") {
  require_tensor_cores();
  for (const Engine engine : {Engine::step, Engine::resident, Engine::sweep, Engine::batch, Engine::fused})
    check_regression(Device::cuda(), engine);
}

TEST_CASE("a table is shuffled on its way to every engine", "[sanitize]") {
  require_tensor_cores();
  Problem problem = Problem::random({{GENERATE(3, 150), 20, 5}}, 70);
  for (const Engine engine : {Engine::step, Engine::resident, Engine::sweep})
    check_shuffled_table(problem, engine);
  problem.recipe.batch = 16;
  for (const Engine engine : {Engine::batch, Engine::fused}) check_shuffled_table(problem, engine);
}

TEST_CASE("each engine resumes from its state bit for bit") {
  Problem problem = Problem::random({{841, 120, 100, 10}}, 1);
  for (const Engine engine :
       {Engine::step, Engine::resident, Engine::automatic, Engine::sweep, Engine::batch, Engine::fused}) {
    if (problem.card.path == gemm::Path::none && engine == Engine::sweep) break;
    CAPTURE(engine);
    if (engine == Engine::batch) {
      problem.recipe.batch = 300;
      problem.recipe.optimizer.kind = Optimizer::Kind::adamw;
    }
    const auto unbroken = problem.backend(engine);
    const auto first = problem.backend(engine);
    for (int epoch = 0; epoch < 4; ++epoch) Problem::train_epoch(*unbroken, epoch, 3e-4F);
    for (int epoch = 0; epoch < 2; ++epoch) Problem::train_epoch(*first, epoch, 3e-4F);
    const auto second = problem.backend(engine);
    second->restore(first->state());
    for (int epoch = 2; epoch < 4; ++epoch) Problem::train_epoch(*second, epoch, 3e-4F);
    REQUIRE(same_bits(second->parameters(Weights::current), unbroken->parameters(Weights::current)));
    REQUIRE_FALSE(same_bits(first->parameters(Weights::current), unbroken->parameters(Weights::current)));
  }
}

TEST_CASE("auto stays with resident at a high rate and moves to sweep at a low one") {
  require_tensor_cores();
  const auto backend = Problem::random({{841, 1000, 500, 10}}, 1).backend(Engine::automatic);
  REQUIRE(backend->engine() == Engine::resident);
  REQUIRE(Problem::train_epoch(*backend, 0, 3e-3F).engine == Engine::resident);
  for (int epoch = 1; epoch < 4; ++epoch) Problem::train_epoch(*backend, epoch, 1e-5F);
  const PassTotals totals = Problem::train_epoch(*backend, 4, 1e-5F);
  REQUIRE(totals.engine == Engine::sweep);
  REQUIRE(totals.swept_samples >= 256 * totals.blocks);
}

TEST_CASE("the GPU scores as the CPU does and keeps the best weights apart") {
  const Problem problem = Problem::random({{841, 120, 10}}, 1);
  const auto on_cpu = make_backend(problem.net, problem.recipe, Device::cpu(1));
  on_cpu->restore(problem.start);
  const std::vector<float> want =
      on_cpu->scores(*on_cpu->load(digits(), true), Weights::current, Accuracy::exact);
  const auto backend = problem.backend(problem.card.path == gemm::Path::none ? Engine::step : Engine::sweep);
  const auto split = backend->load(digits(), true);
  REQUIRE(max_error(backend->scores(*split, Weights::current, Accuracy::fast), want) <= 2e-3);
  Problem::train_epoch(*backend, 0, 1e-4F);
  REQUIRE(max_error(backend->scores(*split, Weights::best, Accuracy::exact), want) <= 1e-5);
  backend->keep_as_best();
  REQUIRE(max_error(backend->scores(*split, Weights::best, Accuracy::exact), want) > 0.1);
}

TEST_CASE("the GPU counts errors as the CPU does with ties and with many classes", "[sanitize]") {
  const int classes = GENERATE(10, 70);
  Problem problem = Problem::random({{841, 20, classes}}, 1);
  Split split = digits();
  std::ranges::replace(split.labels, 9, 7);  // so that the classes that tie below differ in size
  const auto errors = [&](Backend& backend) {
    const Tally tally = backend.tally(*backend.load(split, true), Accuracy::exact);
    return tally.finite ? std::optional(tally.errors) : std::nullopt;
  };
  const auto on_cpu = make_backend(problem.net, problem.recipe, Device::cpu(1));
  on_cpu->restore(problem.start);
  REQUIRE(errors(*problem.backend(Engine::step)).value() == errors(*on_cpu).value());

  // Classes 3 and 7 tie at the top, and the first wins.
  std::ranges::fill(problem.start.parameters, 0.0F);
  float* biases = &problem.start.parameters[problem.net.bias_offset(1)];
  biases[3] = biases[7] = 1;
  on_cpu->restore(problem.start);
  const std::int64_t others = std::ssize(split.labels) - std::ranges::count(split.labels, 3);
  REQUIRE(errors(*on_cpu).value() == others);
  REQUIRE(errors(*problem.backend(Engine::step)).value() == others);
  biases[classes - 1] = -INFINITY;
  on_cpu->restore(problem.start);
  REQUIRE_FALSE(errors(*on_cpu).has_value());
  REQUIRE_FALSE(errors(*problem.backend(Engine::step)).has_value());
}

TEST_CASE("the GPU averages weights and carries the mean through its state", "[sanitize]") {
  const Problem problem = Problem::random({{21, 34, 5}}, 30);
  auto backend = problem.backend(Engine::automatic);
  std::vector<double> want(problem.net.parameter_count());
  for (int member = 1; member <= 3; ++member) {
    backend->train_rows(problem.inputs, problem.labels, 1e-2F);
    backend->add_to_mean(member);
    const BackendState state = backend->state();
    for (std::size_t i = 0; i < want.size(); ++i) want[i] += state.parameters[i] / 3.0;
    backend = problem.backend(Engine::automatic);
    backend->restore(state);
  }
  backend->take_mean();
  REQUIRE(reference::change_error(problem.start.parameters, backend->parameters(Weights::current), want) <=
          1e-5);
  REQUIRE(backend->state().mean.empty());
}

TEST_CASE("a net that cannot fit on the GPU is refused with the sizes") {
  require_gpu();
  REQUIRE_THROWS_WITH(make_backend({{841, 1'000'000, 1'000'000, 10}}, {}, Device::cuda(0)),
                      mentions("cannot fit in memory"));
  REQUIRE_THROWS_WITH(cuda::Buffer<float>(std::size_t{1} << 40, cuda::Stream()),
                      mentions("do not fit in the GPU's memory"));
  REQUIRE_THAT(cuda::why_unusable(1000), mentions("no GPU 1000"));
}

}  // namespace perceptile::test
