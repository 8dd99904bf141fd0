// The fused kernels against the oracle, element by element and for every plan. On whole numbers their sums
// are exact, so the oracle can round where they do.
#include "engine/cuda/fused_steps.hpp"
#include "gpu/problems.hpp"
#include "train/net_checks.hpp"

namespace perceptile::test {
namespace {

using Bf16 = __nv_bfloat16;

/// About `per_row` of each `width` values are 1 or -1.
std::vector<float> sparse_signs(std::size_t count, int width, double per_row, unsigned seed) {
  std::vector<float> values = random_values(count, seed, -width / per_row, width / per_row);
  for (float& value : values) value = std::abs(value) <= 1 ? std::copysign(1.0F, value) : 0;
  return values;
}

/// A regression in whole numbers, with one step of SGD at the rate 1.
template <typename T>
struct WholeNumbers : Problem {
  WholeNumbers(const std::vector<int>& widths, Activation activation, int rows)
      : Problem{{.net = {widths, activation, Loss::squared_error}}} {
    recipe.batch = rows;
    for (int layer = 0; layer < net.layers(); ++layer) {
      const std::size_t weights = net.bias_offset(layer) - net.weight_offset(layer);
      for (const float value : sparse_signs(weights, net.inputs(layer), 2.5, layer))
        start.parameters.push_back(value);
      for (const float value : sparse_signs(net.outputs(layer), 3, 2, 20 + layer))
        start.parameters.push_back(value);
    }
    inputs = sparse_signs(std::size_t{1} * rows * net.inputs(), 3, 2, 40);
    float_targets = sparse_signs(std::size_t{1} * rows * net.classes(), 3, 2, 41);

    const std::vector<double> parameters = widened(start.parameters);
    const auto round = [](std::vector<double>& values) {
      for (double& value : values) value = static_cast<float>(static_cast<T>(static_cast<float>(value)));
    };
    reference::Pass<double> pass(net, widened(inputs));
    reference::forward_pass<double>(net, parameters, pass, [&](int layer, std::vector<double>& z) {
      if (layer + 1 < net.layers()) round(z);
    });
    scores = pass.z.back();
    reference::loss_toward<double>(rows, net.classes(), net.loss, Activation::identity, 0, 1, scores.data(),
                                   targets(), pass.loss.data(), pass.delta.back().data());
    round(pass.delta.back());
    reference::backward_pass<double>(net, parameters, pass,
                                     [&](int /*layer*/, auto& deltas) { round(deltas); });
    trained = parameters;
    reference::add_gradient<double>(net, pass, -1.0 / rows, 1, trained);
    loss = pass.total_loss();
  }

  std::vector<double> scores;
  std::vector<double> trained;
  double loss = 0;
};

/// A problem's net on the GPU, outside any engine.
template <typename T>
struct Loaded {
  explicit Loaded(const Problem& problem)
      : platform(cuda::make_platform(problem.net, problem.recipe, 0, problem.card)),
        context(cuda::Context::of(*platform)),
        net(context),
        flat(problem.start.parameters, context.stream),
        moments(2 * flat.size(), context.stream),
        x(problem.inputs, context.stream),
        targets(problem.float_targets, context.stream) {}

  /// From the first weights, in steps of the recipe's batch.
  std::vector<float> trained(const fused::Plan& plan, float rate) {
    const Network& network = context.network;
    const std::int64_t rows = static_cast<std::int64_t>(x.size()) / network.inputs();
    net.load({flat.data(), moments.data()});
    platform->clear_tally();
    platform->set_started_steps(0);
    cuda::FusedSteps<T> steps(context, net, {{context.recipe.batch, plan}});
    steps.train(
        {on_device(x.data(), rows, network.inputs()), on_device(targets.data(), rows, network.classes())},
        {.rows_per_step = context.recipe.batch, .rates = {&rate, 1}});
    const cuda::Buffer<float> result(3 * flat.size(), context.stream);
    net.store({result.data(), result.data() + flat.size()});
    std::vector<float> values = result.download(context.stream);
    values.resize(flat.size());
    return values;
  }

  std::unique_ptr<Platform> platform;
  const cuda::Context& context;
  cuda::TensorNet<T> net;
  cuda::Buffer<float> flat, moments, x, targets;
};

template <typename T>
void check_exactly(const std::vector<int>& widths, Activation activation, int rows, int multiprocessors = 0) {
  WholeNumbers<T> problem(widths, activation, rows);
  for (const gemm::Card& card : require_tensor_cores()) {
    CAPTURE(widths, activation, rows, card.path, multiprocessors);
    problem.card = card;
    if (multiprocessors > 0) problem.card.multiprocessors = multiprocessors;
    Loaded<T> loaded(problem);

    fused::Stack<T> stack = cuda::stack_of(loaded.net, activation, 0);
    if (const auto plan = fused::plan_inference(problem.card, widths, rows)) {
      stack.plan = *plan;
      loaded.net.load({loaded.flat.data(), loaded.moments.data()});
      for (const Rows alignment : {Rows::aligned, Rows::misaligned}) {
        Guarded<T> x(loaded.context.stream, rows, widths.front(), alignment);
        const Guarded<float> y(loaded.context.stream, rows, widths.back(), alignment);
        x.set(widened(problem.inputs));
        fused::infer<T>(card, stack, {.rounded = x.view()}, {{}, nullptr, {}, {}, y.view()}, false,
                        loaded.context.stream);
        REQUIRE(max_error(y.get(), problem.scores) <= 0);
      }
    }

    const std::vector<fused::Plan> plans = fused::training_candidates(problem.card, problem.net, rows);
    REQUIRE_FALSE(plans.empty());
    for (const fused::Plan& plan : plans) {
      CAPTURE(plan.rows, plan.row_blocks, plan.head.parts, plan.head.buffers);
      // Only the division by the rows and the subtraction are rounded.
      REQUIRE(budget_used(widened(loaded.trained(plan, 1)), problem.trained, 0x1p-21, 0x1p-21) <= 1);
      REQUIRE(std::abs(loaded.platform->tally().loss - problem.loss) <= 1e-5 * problem.loss);
      REQUIRE(loaded.platform->tally().rows == rows);
    }
  }
}

}  // namespace

TEST_CASE("the fused kernels are exact on whole numbers with every plan") {
  require_tensor_cores();
  for (const Activation activation : {Activation::relu, Activation::identity}) {
    check_exactly<Bf16>({32, 64, 64, 64, 10}, activation, 700);
    check_exactly<Bf16>({30, 100, 10}, activation, 200);
    check_exactly<Bf16>({1, 1, 1}, activation, 1);
    check_exactly<Bf16>({70, 33, 17, 40, 130}, activation, 333, 5);
    check_exactly<Bf16>({841, 128, 10}, activation, 64);
    check_exactly<Bf16>({300, 41, 3}, activation, 301);
    check_exactly<Bf16>({64, 128, 100, 200}, activation, 130, 2);
    check_exactly<__half>({19, 48, 70, 5}, activation, 150, 4);
  }
  check_exactly<Bf16>({32, 64, 10}, Activation::relu, 20'001);
  check_exactly<Bf16>({32, 128, 128, 128, 128, 10}, Activation::relu, 1000, 3);
  check_exactly<Bf16>({5, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 2}, Activation::relu, 90);
}

TEST_CASE("the fused kernels are exact on a small net", "[sanitize]") {
  require_tensor_cores();
  check_exactly<Bf16>({21, 70, 18, 5}, Activation::relu, 45, 7);
  check_exactly<__half>({330, 20, 3}, Activation::identity, 45, 7);
}

TEST_CASE("every plan of the fused engine follows AdamW over many steps and repeats bit for bit") {
  require_tensor_cores();
  const auto [widths, batch, steps] = GENERATE(table<std::vector<int>, int, int>(
      {{{20, 40, 24, 36}, 33, fused::max_steps + 3}, {{530, 24, 6}, 50, 5}, {{530, 70, 6}, 300, 3}}));
  Problem problem =
      Problem::random({widths, Activation::silu, Loss::cross_entropy}, std::size_t{1} * batch * steps);
  problem.use_float_targets();
  problem.recipe.batch = batch;
  problem.recipe.optimizer = {.kind = Optimizer::Kind::adamw, .epsilon = 1e-2F, .weight_decay = 0.05F};
  const Oracle oracle(problem, 1e-3F);
  for (const gemm::Card& card : require_tensor_cores()) {
    problem.card = card;
    Loaded<__half> loaded(problem);
    for (const fused::Plan& plan : fused::training_candidates(card, problem.net, batch)) {
      CAPTURE(widths, card.path, plan.rows, plan.head.parts, plan.head.buffers);
      const std::vector<float> trained = loaded.trained(plan, oracle.rate);
      REQUIRE(reference::change_error(oracle.start, trained, oracle.end) <= 4e-3);
      REQUIRE(loaded.platform->started_steps() == steps);
      REQUIRE(same_bits(loaded.trained(plan, oracle.rate), trained));
    }
  }
}

TEST_CASE("a bad row stops the fused engine at its own step of a launch", "[sanitize]") {
  require_tensor_cores();
  const int inputs = GENERATE(20, 900);
  const bool bad_input = GENERATE(false, true);
  constexpr int batch = 24;
  Recipe recipe = Place().recipe({64}, batch);
  recipe.engine = Engine::fused;
  recipe.precision = Precision::bf16;
  recipe.optimizer.kind = Optimizer::Kind::adamw;
  std::vector<float> x = random_values(std::size_t{5} * batch * inputs, 1);
  std::vector<std::int64_t> labels(std::size_t{5} * batch, 1);
  if (bad_input) x[std::size_t{1} * (3 * batch + 2) * inputs - 1] = INFINITY;
  if (!bad_input) labels[3 * batch + 1] += std::int64_t{1} << 32U;
  const cuda::Stream stream(nullptr);
  const cuda::Buffer<float> on_gpu(x, stream);
  const cuda::Buffer<std::int64_t> wanted(labels, stream);
  const auto trained = [&](int steps) {
    Net net(recipe, Device::cuda(), inputs, 3);
    const int rows = steps * batch;
    net.train(on_device(on_gpu.data(), rows, inputs), on_device(wanted.data(), rows), 0.01F);
    return net;
  };
  Net stopped = trained(5);
  CHECK_THROWS_WITH(stopped.take_stats(), mentions(bad_input ? "an input is not finite" : "a label is not"));
  CHECK((stopped.save() == trained(3).save()));
  CHECK((stopped.save() != trained(2).save()));
}

}  // namespace perceptile::test
