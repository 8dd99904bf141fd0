// The products of the sweep engine, element by element against double precision, on every path and with every
// plan.
#include "gemm/sweep_epilogues.hpp"
#include "gpu/products.hpp"
#include "reference/activation.hpp"

namespace perceptile::test {
namespace {

constexpr float log_keep = -0x1p-8F;

/// A lower-triangular term, and what it adds to the sums.
struct Correction {
  Correction(const cuda::Stream& stream, Shape shape)
      : lower(stream, shape.rows, shape.rows),
        b(stream, shape.rows, shape.cols),
        flags(std::vector{0, 1}, stream) {
    std::vector<double> values = random_values<double>(lower.size(), 3, -0.1, 0.1);
    for (int i = 0; i < shape.rows * shape.rows; ++i) values[i] *= i % shape.rows < i / shape.rows ? 1 : 0;
    added = product_of({lower.set(values), shape.rows, 1}, {b.randomise(4), 1, shape.cols}, shape.rows,
                       shape.cols, shape.rows);
  }

  [[nodiscard]] gemm::Correction<__half> term(int open) const {
    return {lower.view(), b.view(), {flags.data() + open}};
  }

  Guarded<__half> lower, b;
  cuda::Buffer<int> flags;
  std::vector<double> added;
};

/// The corrected sums plus the biases, after the decay.
std::vector<double> decayed(const Operands<__half>& in, const Correction& correction, int open,
                            const std::vector<double>& biases) {
  std::vector<double> z = in.sums;
  for (int i = 0; i < std::ssize(z); ++i) {
    const int row = i / in.shape.cols;
    z[i] = std::exp(row * double{log_keep}) * (z[i] + open * correction.added[i] + biases[i % in.shape.cols]);
  }
  return z;
}

}  // namespace

TEST_CASE("a hidden layer's correction counts only while its gate is open", "[sanitize]") {
  require_tensor_cores();
  const auto [activation, open] = GENERATE(
      std::pair{Activation::scaled_tanh, 0}, std::pair{Activation::scaled_tanh, 1},
      std::pair{Activation::tanh, 1}, std::pair{Activation::relu, 1}, std::pair{Activation::silu, 1});
  CAPTURE(activation, open);
  const Shape shape{193, 136, 75};
  const cuda::Stream stream;
  const Operands<__half> in(stream, Layout::nt, shape, 0.5);
  const Correction correction(stream, shape);
  Guarded<float> bias(stream, 1, shape.cols);
  Guarded<__half> output(stream, shape.rows, shape.cols);
  Guarded<__half> slope(stream, shape.rows, shape.cols);
  std::vector<double> outputs;
  std::vector<double> slopes;
  for (const double z : decayed(in, correction, open, bias.randomise(5))) {
    outputs.push_back(reference::activate(activation, z).value);
    slopes.push_back(reference::activate(activation, z).slope);
  }
  const gemm::Product<gemm::HiddenOutputs> product{
      in.a.view(),
      in.b.view(),
      {{}, bias.data(), activation, output.view(), slope.view(), {log_keep}},
      correction.term(open),
      open != 0};
  each_plan<gemm::HiddenOutputs>(shape, [&](const gemm::Card& card, const gemm::Plan& plan) {
    output.poison();
    slope.poison();
    gemm::multiply(card, stream, product, {.plan = plan});
    REQUIRE(budget_used(output.get(), outputs, 2e-5, half_ulp<__half>) <= 1);
    if (!reference::output_gives_slope(product.epilogue.activation))
      REQUIRE(budget_used(slope.get(), slopes, 2e-5, half_ulp<__half>) <= 1);
  });
}

TEST_CASE("hidden deltas are the corrected sums times the slopes and close the gate if they overflow",
          "[sanitize]") {
  require_tensor_cores();
  const Activation activation = GENERATE(Activation::scaled_tanh, Activation::relu, Activation::silu);
  CAPTURE(activation);
  const Shape shape{300, 264, 12};
  const cuda::Stream stream;
  const Operands<__half> in(stream, Layout::nn, shape);
  const Correction correction(stream, shape);
  Guarded<__half> saved(stream, shape.rows, shape.cols);
  Guarded<__half> delta(stream, shape.rows, shape.cols);
  cuda::Buffer<int> gate(1, stream);
  std::vector<double> want = decayed(in, correction, 1, std::vector<double>(shape.cols));
  const std::vector<double> values = saved.randomise(5);
  for (std::size_t i = 0; i < want.size(); ++i) want[i] *= reference::slope_from_saved(activation, values[i]);
  gemm::Product<gemm::HiddenDeltas> product{in.a.view(),
                                            in.b.view(),
                                            {{}, activation, saved.view(), delta.view(), {}, gate.data()},
                                            correction.term(1)};
  each_plan<gemm::HiddenDeltas>(shape, [&](const gemm::Card& card, const gemm::Plan& plan) {
    delta.poison();
    gate.upload(std::vector{1}, stream);
    product.epilogue.log_keep = {log_keep};
    gemm::multiply(card, stream, product, {.plan = plan});
    REQUIRE(budget_used(delta.get(), want, 1e-5, half_ulp<__half>) <= 1);
    REQUIRE(gate.download(stream)[0] == 1);
    product.epilogue.log_keep = {0.04F};  // only the last rows grow past fp16
    gemm::multiply(card, stream, product, {.plan = plan});
    REQUIRE(gate.download(stream)[0] == 0);
  });
}

TEST_CASE("one launch gives corrected scores and a packed Gram matrix", "[sanitize]") {
  require_tensor_cores();
  const Shape shape{208, 72, 75};
  const int classes = 67;
  const cuda::Stream stream;
  const Operands<__half> in(stream, Layout::nt, shape, 0.5);
  const Correction correction(stream, shape);
  Guarded<float> bias(stream, 1, shape.cols);
  Guarded<float> scores(stream, shape.rows, classes, Rows::misaligned);
  const std::vector<double> padded = decayed(in, correction, 1, bias.randomise(5));
  std::vector<double> want;
  for (auto row = padded.begin(); row != padded.end(); row += shape.cols)
    want.insert(want.end(), row, row + classes);

  const std::vector<double> rows = in.a.get();
  const std::vector<double> gram =
      product_of({rows, shape.depth, 1}, {rows, shape.depth, 1}, shape.rows, shape.rows, shape.depth);
  cuda::Buffer<__half> packed(gram.size(), stream);
  std::vector<double> want_packed;
  for (int i = 0; i < std::ssize(gram); ++i) {
    const int tile = i / 256;
    const int lane = i % 256 / 8;
    const int row = tile / (shape.rows / 16) * 16 + lane / 4 + i / 2 % 2 * 8;
    const int col = tile % (shape.rows / 16) * 16 + lane % 4 * 2 + i % 2 + i / 4 % 2 * 8;
    want_packed.push_back(col < row ? -0.5 * gram[row * shape.rows + col] : 0);
  }
  const std::vector<gemm::Product<gemm::ScoresOrGram>> products{
      {in.a.view(), in.b.view(), {{}, {}, bias.data(), scores.view(), {log_keep}}, correction.term(1)},
      {in.a.view(),
       in.a.view(),
       {{}, {{}, {packed.data(), shape.rows, shape.rows, shape.rows}, {-0.5F}, true}, nullptr, {}}}};
  each_plan<gemm::ScoresOrGram>(shape, [&](const gemm::Card& card, const gemm::Plan& plan) {
    scores.poison();
    packed.clear(stream);
    gemm::multiply<gemm::ScoresOrGram>(card, stream, products, {.plan = plan});
    REQUIRE(budget_used(scores.get(), want, 2e-5) <= 1);
    std::vector<double> got;
    for (const __half value : packed.download(stream)) got.push_back(__half2float(value));
    REQUIRE(budget_used(got, want_packed, 1e-5, half_ulp<__half>) <= 1);
  });
}

TEST_CASE("the commit adds the sums to the decayed weights and keeps the copies in line", "[sanitize]") {
  require_tensor_cores();
  const Shape shape{132, 140, 67};
  const int bias_col = shape.cols - 4;
  const cuda::Stream stream;
  const Operands<__half> in(stream, Layout::tn, shape);
  Guarded<float> weights(stream, shape.rows, shape.cols);
  Guarded<__half> rounded(stream, shape.rows, shape.cols);
  Guarded<float> bias(stream, 1, shape.rows);
  const std::vector<double> start = weights.randomise(5);
  std::vector<double> want(start.size());
  for (std::size_t i = 0; i < want.size(); ++i) want[i] = 0.75 * start[i] - 0.125 * in.sums[i];
  std::vector<double> column(shape.rows);
  for (int row = 0; row < shape.rows; ++row) column[row] = want[row * shape.cols + bias_col];
  const gemm::Product<gemm::Commit> product{
      in.a.view(),
      in.b.view(),
      {{}, weights.view(), rounded.view(), bias_col, bias.data(), {-0.125F}, {0.25F}}};
  each_plan<gemm::Commit>(shape, [&](const gemm::Card& card, const gemm::Plan& plan) {
    weights.set(start);
    rounded.poison();
    bias.poison();
    gemm::multiply(card, stream, product, {.plan = plan});
    REQUIRE(budget_used(weights.get(), want, 1e-5) <= 1);
    REQUIRE(budget_used(rounded.get(), want, 1e-5, half_ulp<__half>) <= 1);
    REQUIRE(budget_used(bias.get(), column, 1e-5) <= 1);
  });
}

TEST_CASE("a group of Gram matrices is strictly lower triangular and each obeys its gate", "[sanitize]") {
  require_tensor_cores();
  constexpr int rows = 272;
  const cuda::Stream stream;
  const cuda::Buffer<int> closed(1, stream);
  const std::vector<double> zeros(std::size_t{rows} * rows);
  std::vector<Guarded<__half>> inputs;
  std::vector<Guarded<__half>> grams;
  std::vector<std::vector<double>> want;
  std::vector<gemm::Product<gemm::LowerGram>> products;
  for (const int depth : {1, 130}) {
    const std::vector<double> values = inputs.emplace_back(stream, rows, depth).randomise(depth);
    want.push_back(product_of({values, depth, 1}, {values, depth, 1}, rows, rows, depth));
    for (int i = 0; i < rows * rows; ++i) want.back()[i] *= i % rows < i / rows ? -0.5 : 0;
    products.push_back({inputs.back().view(),
                        inputs.back().view(),
                        {{}, grams.emplace_back(stream, rows, rows).view(), {-0.5F}}});
  }
  each_plan<gemm::LowerGram>({rows, rows, 130}, [&](const gemm::Card& card, const gemm::Plan& plan) {
    for (const int shut : {0, 1, -1}) {
      for (int i = 0; i < 2; ++i) {
        grams[i].set(zeros);
        products[i].gate = {i == shut ? closed.data() : nullptr};
      }
      gemm::multiply<gemm::LowerGram>(card, stream, products, {.plan = plan});
      for (int i = 0; i < 2; ++i) {
        if (i == shut) REQUIRE(max_error(grams[i].get(), zeros) <= 0);
        if (i != shut) REQUIRE(budget_used(grams[i].get(), want[i], 1e-5, half_ulp<__half>) <= 1);
      }
    }
  });
}

}  // namespace perceptile::test
