// The engines against the reference loops in double, on random nets and on real digits.
#include "cpu/cpu_backend.hpp"
#include "cpu/deform.hpp"
#include "gpu/guarded.hpp"
#include "online/resident_plan.hpp"
#include "perceptile/io.hpp"
#include "reference/backprop.hpp"
#include "reference/fidelity.hpp"
#include "train/initial_net.hpp"

namespace perceptile::test {
namespace {

const Split& digits() {
  static const Dataset sample = load_dataset("sample");
  return sample.train;
}

struct Problem {
  Network net;
  Recipe recipe{};
  gemm::Card card = require_gpu();
  BackendState start{};
  std::vector<float> inputs{};
  std::vector<std::int32_t> labels{};

  static Problem random(const Network& net, std::size_t rows) {
    Problem problem{net};
    problem.start.parameters = random_values(net.parameter_count(), 1, -0.05, 0.05);
    problem.inputs = random_values(rows * net.inputs(), 2);
    problem.labels = random_labels(rows, net.classes(), 3);
    return problem;
  }

  /// Deformed digits, and weights that have had ten epochs.
  static Problem partly_trained(Loss loss, std::size_t rows) {
    Problem problem = random({{841, 300, 150, 10}, Activation::scaled_tanh, loss}, rows);
    const auto backend = problem.backend(Engine::resident);
    PassTotals totals;
    for (int epoch = 0; epoch < 10; ++epoch) totals = train_epoch(*backend, epoch, 1e-3F);
    REQUIRE(totals.errors <= std::ssize(digits().labels) / 3);
    problem.start.parameters = backend->parameters(Weights::current);
    const cpu::Epoch epoch{&digits(), &problem.recipe, 10, true};
    cpu::deform(epoch, 0, problem.inputs);
    for (std::size_t row = 0; row < rows; ++row)
      problem.labels[row] = digits().labels[epoch.sample(static_cast<int>(row))];
    return problem;
  }

  static PassTotals train_epoch(Backend& backend, int epoch, float rate) {
    return backend.train(*backend.load(digits(), true), epoch, 0, std::ssize(digits().labels), {&rate, 1});
  }

  [[nodiscard]] std::unique_ptr<Backend> backend(Engine engine) const {
    Recipe settings = recipe;
    settings.engine = engine;
    auto made = cuda::make_backend(net, settings, 0, card);
    made->restore(start);
    return made;
  }
};

/// The recipe's steps in double.
struct Oracle {
  Oracle(const Problem& problem, float step_rate) : rate(step_rate), end(widened(problem.start.parameters)) {
    const std::vector<double> inputs = widened(problem.inputs);
    const std::size_t batch = problem.recipe.batch;
    const std::size_t width = problem.net.inputs();
    if (problem.recipe.online()) {
      loss = reference::train_online<double>(problem.net, end, inputs, problem.labels, rate,
                                             problem.recipe.label_smoothing);
      return;
    }
    std::vector<double> moments(2 * end.size());
    for (std::size_t first = 0; first < problem.labels.size(); first += batch) {
      const std::size_t rows = std::min(batch, problem.labels.size() - first);
      loss += reference::train_batch<double>(
          problem.net, problem.recipe, end, moments, std::span(inputs).subspan(first * width, rows * width),
          std::span(problem.labels).subspan(first, rows), rate, static_cast<int>(first / batch) + 1);
    }
  }

  /// Each layer's weights and its biases are judged on their own, so that a small part cannot hide in a large
  /// one.
  PassTotals check(const Problem& problem, Engine engine, double bound) const {
    CAPTURE(problem.net.widths, problem.net.activation, problem.net.loss, engine, problem.card.path, rate);
    const auto backend = problem.backend(engine);
    const PassTotals totals = backend->train_rows(problem.inputs, problem.labels, rate);
    const std::vector<float> got = backend->parameters(Weights::current);
    for (int part = 0; part < 2 * problem.net.layers(); ++part) {
      const auto offset = [&](int i) {
        return i % 2 == 0 ? problem.net.weight_offset(i / 2) : problem.net.bias_offset(i / 2);
      };
      const auto own = [&](const auto& all) {
        return std::span(all).subspan(offset(part), offset(part + 1) - offset(part));
      };
      CAPTURE(part);
      REQUIRE(reference::change_error(own(problem.start.parameters), own(got), own(end)) <= bound);
    }
    REQUIRE(std::abs(totals.loss - loss) <= bound * loss);
    return totals;
  }

  float rate;
  std::vector<double> end;
  double loss = 0;
};

}  // namespace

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

TEST_CASE("sweep is within a hundredth of on-line SGD where a mini-batch is not") {
  for (const Loss loss : {Loss::squared_error, Loss::cross_entropy}) {
    const auto cards = require_tensor_cores();
    Problem problem = Problem::partly_trained(loss, 512);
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

TEST_CASE("mini-batches follow each optimiser with a ragged last batch") {
  for (const Optimizer& optimizer :
       {Optimizer{.weight_decay = 0.01F}, Optimizer{.momentum = 0.9F},
        Optimizer{.kind = Optimizer::Kind::adamw, .epsilon = 1e-3F, .weight_decay = 0.05F}}) {
    Problem problem = Problem::random({{75, 130, 67, 10}, Activation::silu, Loss::cross_entropy}, 3 * 97 + 1);
    problem.recipe.optimizer = optimizer;
    problem.recipe.batch = 97;
    problem.recipe.label_smoothing = 0.03F;
    const Oracle oracle(problem, 1e-2F);
    oracle.check(problem, Engine::step, 1e-3);
    if (problem.card.path == gemm::Path::none) continue;
    for (const gemm::Card& card : require_tensor_cores()) {
      problem.card = card;
      problem.recipe.precision = Precision::fp16;
      oracle.check(problem, Engine::batch, 4e-3);
      problem.recipe.precision = Precision::bf16;
      oracle.check(problem, Engine::batch, 3e-2);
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
    batches.check(problem, Engine::batch, 3e-2);
  }
}

TEST_CASE("each engine resumes from its state bit for bit") {
  Problem problem = Problem::random({{841, 200, 100, 10}}, 1);
  for (const Engine engine :
       {Engine::step, Engine::resident, Engine::automatic, Engine::sweep, Engine::batch}) {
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
  const auto on_cpu = cpu::make_backend(problem.net, problem.recipe, 1);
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

TEST_CASE("a net that cannot fit on the GPU is refused with the sizes") {
  require_gpu();
  REQUIRE_THROWS_WITH(cuda::make_backend({{841, 1'000'000, 1'000'000, 10}}, {}, 0),
                      mentions("do not fit in the GPU's memory"));
  REQUIRE_THAT(cuda::why_unusable(1000), mentions("no GPU 1000"));
}

}  // namespace perceptile::test
