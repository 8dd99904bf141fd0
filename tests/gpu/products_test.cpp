// The 16-bit products, element by element against double precision, on every path and with every plan.
#include "gpu/products.hpp"
#include "classify.hpp"
#include "plain_gemm.hpp"
#include "reference/activation.hpp"

namespace perceptile::test {
namespace {

template <typename T, Layout L>
void check_plain(Shape shape) {
  const cuda::Stream stream;
  const Operands<T> in(stream, L, shape);
  Guarded<float> wide(stream, shape.rows, shape.cols, Rows::misaligned);
  Guarded<T> rounded(stream, shape.rows, shape.cols);
  using Product = gemm::Product<gemm::Store<T, L>>;
  each_plan<gemm::Store<T, L>>(shape, [&](const gemm::Card& card, const gemm::Plan& plan) {
    wide.poison();
    gemm::multiply(card, stream, Product{in.a.view(), in.b.view(), {{}, {}, wide.view()}}, {.plan = plan});
    REQUIRE(budget_used(wide.get(), in.sums, summing_error(shape.depth)) <= 1);
    rounded.poison();
    gemm::multiply(card, stream, Product{in.a.view(), in.b.view(), {{}, rounded.view(), {}}}, {.plan = plan});
    REQUIRE(budget_used(rounded.get(), in.sums, summing_error(shape.depth), half_ulp<T>) <= 1);
  });
}

template <typename T>
void check_layouts(Shape shape) {
  check_plain<T, Layout::nt>(shape);
  check_plain<T, Layout::nn>(shape);
  check_plain<T, Layout::tn>(shape);
}

template <typename T>
void check_forward(Activation activation) {
  const Shape shape{193, 140, 75};
  const cuda::Stream stream;
  const Operands<T> in(stream, Layout::nt, shape, 0.5);
  Guarded<float> bias(stream, 1, shape.cols);
  Guarded<T> output(stream, shape.rows, shape.cols);
  Guarded<T> slope(stream, shape.rows, shape.cols);
  const std::vector<double> biases = bias.randomise(5);
  std::vector<double> outputs;
  std::vector<double> slopes;
  for (std::size_t i = 0; i < in.sums.size(); ++i) {
    const auto unit = reference::activate(activation, in.sums[i] + biases[i % shape.cols]);
    outputs.push_back(unit.value);
    slopes.push_back(unit.slope);
  }
  gemm::Product<gemm::Forward<T>> product{
      in.a.view(), in.b.view(), {{}, bias.data(), activation, output.view(), slope.view(), {}}};
  product.b_is_settled = activation != Activation::tanh;
  const double approximation =
      std::is_same_v<T, __half> ? 2e-5 : 4e-3;  // bf16 uses tanh.approx, good to 2^-11
  each_plan<gemm::Forward<T>>(shape, [&](const gemm::Card& card, const gemm::Plan& plan) {
    output.poison();
    slope.poison();
    gemm::multiply(card, stream, product, {.plan = plan});
    REQUIRE(budget_used(output.get(), outputs, approximation, half_ulp<T>) <= 1);
    REQUIRE(budget_used(slope.get(), slopes, approximation, half_ulp<T>) <= 1);
  });
}

template <typename T>
void check_update(const Optimizer& optimizer) {
  const Shape shape{132, 140, 67};
  const int bias_col = shape.cols - 4;
  const cuda::Stream stream;
  const Operands<T> in(stream, Layout::tn, shape);
  std::vector<Guarded<float>> state;
  std::vector<std::vector<double>> start;
  state.reserve(3);
  start.reserve(3);
  for (unsigned array = 0; array < 3; ++array) {
    start.push_back(state.emplace_back(stream, shape.rows, shape.cols)
                        .set(random_values<double>(in.sums.size(), array, 0.1, 1)));
  }
  Guarded<T> rounded(stream, shape.rows, shape.cols);
  Guarded<float> bias(stream, 1, shape.rows);
  const int moments = reference::moment_count(optimizer);
  auto want = start;
  for (std::size_t i = 0; i < in.sums.size(); ++i) {
    reference::with_moments(moments, [&](auto kind) {
      reference::optimizer_step<kind()>(reference::step_constants<double>(optimizer, 0.1, 3),
                                        0.25 * in.sums[i], want[0][i], want[1][i], want[2][i]);
    });
  }
  const reference::StepState on_host{.constants = reference::step_constants<float>(optimizer, 0.1, 3),
                                     .gradient_scale = 0.25F};
  const cuda::Buffer<reference::StepState> step({&on_host, 1}, stream);
  const gemm::Update<T> update{{},
                               moments,
                               {state[0].data(), state[1].data(), state[2].data()},
                               rounded.data(),
                               static_cast<std::uint32_t>(rounded.view().pitch),
                               bias_col,
                               bias.data(),
                               step.data()};
  each_plan<gemm::Update<T>>(shape, [&](const gemm::Card& card, const gemm::Plan& plan) {
    for (int array = 0; array < 3; ++array) state[array].set(start[array]);
    rounded.poison();
    bias.poison();
    gemm::multiply(card, stream, gemm::Product<gemm::Update<T>>{in.a.view(), in.b.view(), update},
                   {.plan = plan});
    for (int array = 0; array < 3; ++array) REQUIRE(budget_used(state[array].get(), want[array], 1e-5) <= 1);
    REQUIRE(budget_used(rounded.get(), want[0], 1e-5, half_ulp<T>) <= 1);
    std::vector<double> column(shape.rows);
    for (int row = 0; row < shape.rows; ++row) column[row] = want[0][row * shape.cols + bias_col];
    REQUIRE(budget_used(bias.get(), column, 1e-5) <= 1);
  });
}

}  // namespace

TEST_CASE("16-bit products are right at sizes of one and at primes and beside a tile's edges") {
  require_tensor_cores();
  for (const Shape shape :
       {Shape{1, 1, 1}, Shape{1, 257, 63}, Shape{127, 31, 65}, Shape{128, 256, 64}, Shape{129, 255, 127},
        Shape{257, 1, 17}, Shape{211, 97, 331}, Shape{63, 65, 1}, Shape{255, 129, 193}}) {
    check_layouts<__half>(shape);
    check_layouts<__nv_bfloat16>(shape);
  }
}

TEST_CASE("16-bit products are right just past a wrap of each pipeline", "[sanitize]") {
  require_tensor_cores();
  check_layouts<__nv_bfloat16>({131, 72, 12 * 64 + 1});
}

TEST_CASE("16-bit products are right across the widest tiles and their short last panels", "[sanitize]") {
  require_tensor_cores();
  check_layouts<__nv_bfloat16>({67, 2 * 320 + 40, 70});
}

TEST_CASE("16-bit products are right when the pipeline wraps in a split or between tiles") {
  require_tensor_cores();
  for (const int steps : {3, 4, 5, 6, 12, 96}) check_plain<__half, Layout::nn>({70, 90, steps * 64 + 1});
  check_plain<__half, Layout::nt>({2100, 2056, 65});  // more tiles than blocks, and more rows than a band
}

TEST_CASE("the forward epilogue adds the bias and stores each activation with its slope", "[sanitize]") {
  require_tensor_cores();
  for (const reference::ActivationInfo& info : reference::activations) {
    const Activation activation = info.id;
    CAPTURE(activation);
    check_forward<__half>(activation);
    check_forward<__nv_bfloat16>(activation);
  }
}

TEST_CASE("the backward epilogue multiplies the sums by the slopes", "[sanitize]") {
  require_tensor_cores();
  const Shape shape{300, 268, 12};
  const cuda::Stream stream;
  const Operands<__half> in(stream, Layout::nn, shape);
  Guarded<__half> slope(stream, shape.rows, shape.cols);
  Guarded<__half> delta(stream, shape.rows, shape.cols);
  std::vector<double> want = slope.randomise(5);
  for (std::size_t i = 0; i < want.size(); ++i) want[i] *= in.sums[i];
  const gemm::Product<gemm::Backward<__half>> product{
      in.a.view(), in.b.view(), {{}, slope.view(), delta.view()}};
  each_plan<gemm::Backward<__half>>(shape, [&](const gemm::Card& card, const gemm::Plan& plan) {
    delta.poison();
    gemm::multiply(card, stream, product, {.plan = plan});
    REQUIRE(budget_used(delta.get(), want, 1e-5, half_ulp<__half>) <= 1);
  });
}

TEST_CASE("the update epilogue makes each optimiser's step and keeps the copies in line", "[sanitize]") {
  require_tensor_cores();
  check_update<__half>({.weight_decay = 0.1F});
  check_update<__half>({.momentum = 0.9F});
  check_update<__nv_bfloat16>({.kind = Optimizer::Kind::adamw, .weight_decay = 0.1F});
}

TEST_CASE("a 16-bit product that cannot be served is refused") {
  gemm::Card card = require_tensor_cores()[0];
  const cuda::Stream stream;
  const Guarded<__half> good(stream, 8, 8);
  const Guarded<__half> crooked(stream, 8, 8, Rows::misaligned);
  const auto multiply = [&](tile::Global<const __half> a) {
    gemm::multiply(card, stream,
                   gemm::Product<gemm::Store<__half, Layout::nt>>{a, good.view(), {{}, good.view(), {}}});
  };
  REQUIRE_THROWS_WITH(multiply(crooked.view()), mentions("aligned to 16 bytes"));
  REQUIRE_THROWS_WITH(multiply(good.view().with_cols(7)), mentions("differ in depth"));
  REQUIRE_THROWS_WITH(multiply(good.view().slice(0, 0)), mentions("empty"));
  card.path = gemm::Path::none;
  REQUIRE_THROWS_WITH(multiply(good.view()), mentions("8.0 or later"));
}

TEST_CASE("the plain GEMM of the examples multiplies with ragged edges", "[sanitize]") {
  if (require_gpu().path != gemm::Path::wgmma) skip("it needs Hopper");
  const Shape shape = GENERATE(Shape{5, 3, 9}, Shape{200, 131, 333});
  const cuda::Stream stream;
  Operands<__nv_bfloat16> in(stream, Layout::nt, shape);
  const Guarded<float> c(stream, shape.rows, shape.cols);
  REQUIRE(examples::plain_gemm(in.a.view(), in.b.view(), c.view(), stream) == cudaSuccess);
  REQUIRE(budget_used(c.get(), in.sums, 1e-4) <= 1);
}

TEST_CASE("the example's fused kernel gives a softmax and its totals", "[sanitize]") {
  require_tensor_cores();
  const Shape shape{83, 10, 201};
  const cuda::Stream stream;
  Operands<__half> in(stream, Layout::nt, shape, 0.5);
  const Guarded<float> probabilities(stream, shape.rows, shape.cols);
  const Guarded<float> totals(stream, ceil_div(shape.rows, 16), shape.cols);
  std::vector<double> want_totals(totals.size());
  for (int row = 0; row < shape.rows; ++row) {
    const std::span<double> z(&in.sums[row * shape.cols], shape.cols);
    double sum = 0;
    for (double& value : z) sum += value = std::exp(value);
    for (int col = 0; col < shape.cols; ++col) want_totals[row / 16 * shape.cols + col] += z[col] /= sum;
  }
  REQUIRE(examples::classify(in.a.view(), in.b.view(), probabilities.view(), totals.view(), stream) ==
          cudaSuccess);
  REQUIRE(budget_used(probabilities.get(), in.sums, 1e-5) <= 1);
  REQUIRE(budget_used(totals.get(), want_totals, 1e-4) <= 1);
}

}  // namespace perceptile::test
