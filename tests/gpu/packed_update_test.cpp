// The update on packed state, element by element against double precision, on every path and with every plan.
#include <bit>
#include <cfloat>
#include <numeric>

#include "elementwise/elementwise.hpp"
#include "gpu/products.hpp"

namespace perceptile::test {
namespace {

using Bf16 = __nv_bfloat16;

/// A packed layer whose values, with the bias in the last column, go in and out as fp32 matrices.
class Layer {
 public:
  /// `inputs` is a multiple of 4.
  Layer(const cuda::Stream& stream, int rows, int inputs, int moments)
      : stream_(stream),
        operands_(stream, rows, inputs + 4),
        bias_(stream, 1, rows),
        words_(stream, 1, static_cast<int>(reference::PackedState{nullptr, inputs + 1, moments}.words(rows))),
        packed_{operands_.view().with_cols(inputs),
                {reinterpret_cast<std::uint16_t*>(words_.data()), inputs + 1, moments},
                bias_.data()},
        flat_weights_(stream, rows, inputs, Rows::misaligned),
        flat_bias_(stream, 1, rows) {}

  void set(int array, const std::vector<double>& values) {
    std::vector<double> weights;
    std::vector<double> bias;
    for (std::size_t i = 0; i < values.size(); ++i)
      ((i + 1) % width() == 0 ? bias : weights).push_back(values[i]);
    flat_weights_.set(weights);
    flat_bias_.set(bias);
    elementwise::pack_layer(flat_weights_.view(), flat_bias_.data(), packed_, array, stream_);
  }

  [[nodiscard]] std::vector<double> get(int array) {
    static_cast<void>(words_.get());  // for its guard bands
    flat_weights_.poison();
    flat_bias_.poison();
    elementwise::unpack_layer(packed_, array, flat_weights_.view(), flat_bias_.data(), stream_);
    return with_bias(flat_weights_.get(), width() - 1, flat_bias_.get());
  }

  /// What the forward product reads.
  [[nodiscard]] std::vector<double> operands() const {
    return with_bias(operands_.get(), width() + 3, bias_.get());
  }

  template <int Moments>
  [[nodiscard]] gemm::PackedUpdate<Moments> update(const reference::StepState* step) const {
    return {{}, packed_.operands, packed_.state, packed_.operands.cols, packed_.bias, step};
  }

 private:
  [[nodiscard]] int width() const { return packed_.operands.cols + 1; }

  [[nodiscard]] std::vector<double> with_bias(const std::vector<double>& weights, int pitch,
                                              const std::vector<double>& bias) const {
    std::vector<double> values;
    for (int row = 0; row < std::ssize(bias); ++row) {
      std::copy_n(&weights[static_cast<std::size_t>(row) * pitch], width() - 1, std::back_inserter(values));
      values.push_back(bias[row]);
    }
    return values;
  }

  const cuda::Stream& stream_;
  Guarded<Bf16> operands_;
  Guarded<float> bias_;
  Guarded<Bf16> words_;
  elementwise::PackedLayer packed_;
  Guarded<float> flat_weights_, flat_bias_;
};

/// How much of its allowance a stochastic rounding has used. The noise says on which side of `exact` it lies.
double rounding_used(double got, double exact, std::uint32_t noise) {
  const double unit = std::ldexp(1.0, std::ilogb(std::max(std::abs(got), std::abs(exact))) - 7);
  const double centre = exact + std::copysign(unit, exact) * (noise / 65536.0 - 0.5);
  // Just past a power of two, the rounding was done in units of half the size.
  const bool straddles = std::ilogb(got) != std::ilogb(exact);
  return straddles ? std::abs(got - exact) / (unit + 1e-5) : std::abs(got - centre) / (unit / 2 + 1e-5);
}

template <int Moments>
void check_step(Shape shape, const Optimizer& optimizer) {
  const cuda::Stream stream;
  const Operands<Bf16> in(stream, Layout::tn, shape);
  Layer layer(stream, shape.rows, shape.cols - 1, Moments);
  std::vector<std::vector<double>> start(3, std::vector<double>(in.sums.size()));
  for (int array = 0; array <= Moments; ++array) {
    layer.set(array, random_values<double>(in.sums.size(), array, array == 2 ? 0.1 : -1, 1));
    start[array] = layer.get(array);
  }
  auto want = start;
  for (std::size_t i = 0; i < in.sums.size(); ++i) {
    reference::optimizer_step<Moments>(reference::step_constants<double>(optimizer, 0.1, 3),
                                       0.25 * in.sums[i], want[0][i], want[1][i], want[2][i]);
  }
  const reference::StepState state{
      .constants = reference::step_constants<float>(optimizer, 0.1, 3), .gradient_scale = 0.25F, .steps = 3};
  const cuda::Buffer<reference::StepState> step({&state, 1}, stream);
  const reference::RoundingNoise noise(state.steps);

  using Update = gemm::PackedUpdate<Moments>;
  each_plan<Update>(shape, [&](gemm::Card card, const gemm::Plan& plan) {
    // With fewer blocks than tiles, an overlapped epilogue goes from one tile into the next.
    for (const int clusters : {card.clusters[0], 2}) {
      CAPTURE(clusters);
      card.clusters[0] = card.clusters[1] = clusters;
      for (int array = 0; array <= Moments; ++array) layer.set(array, start[array]);
      gemm::multiply(card, stream,
                     gemm::Product<Update>{in.a.view(), in.b.view(), layer.update<Moments>(step.data())},
                     {.plan = plan});
      REQUIRE(budget_used(layer.get(0), want[0], 1e-5) <= 1);
      REQUIRE(budget_used(layer.operands(), want[0], 1e-5, half_ulp<Bf16>) <= 1);
      for (int array = 1; array <= Moments; ++array) {
        std::vector<double> used = layer.get(array);
        for (int i = 0; i < std::ssize(used); ++i)
          used[i] = rounding_used(used[i], want[array][i], noise.at(i / shape.cols, i % shape.cols));
        REQUIRE(max_error(used, std::vector<double>(used.size())) <= 1);
      }
      if (!plan.can_overlap()) break;
    }
  });
}

}  // namespace

TEST_CASE("the packed update makes each optimiser's step and rounds the moments by its noise", "[sanitize]") {
  require_tensor_cores();
  check_step<0>({261, 297, 67}, {.weight_decay = 0.1F});
  check_step<1>({132, 137, 67}, {.momentum = 0.9F});
  check_step<2>({261, 329, 67}, {.kind = Optimizer::Kind::adamw, .weight_decay = 0.1F});
}

TEST_CASE("a packed weight keeps every bit and its operand is the nearest", "[sanitize]") {
  require_tensor_cores();
  const cuda::Stream stream;
  std::vector<double> values = widened(random_values(std::size_t{3} * 9, 1));
  const std::array edges{0x3f808000U, 0x3f818000U, 0xbf808000U, 0x3f807fffU, 0x3fffffffU, 0x80000000U, 1U};
  std::ranges::transform(edges, values.begin(), [](auto bits) { return std::bit_cast<float>(bits); });
  Layer layer(stream, 3, 8, 0);
  layer.set(0, values);
  REQUIRE(layer.get(0) == values);
  REQUIRE(budget_used(layer.operands(), values, FLT_MIN, half_ulp<Bf16>) <= 1);

  values[0] = std::bit_cast<float>(0x7fffffffU);
  layer.set(0, values);
  REQUIRE(std::isnan(layer.get(0)[0]));
  REQUIRE(std::isnan(layer.operands()[0]));
}

TEST_CASE("a packed moment decays by steps that are far below its last place") {
  const gemm::Card card = require_tensor_cores()[0];
  const Shape shape{64, 65, 8};
  const Optimizer optimizer{.kind = Optimizer::Kind::adamw, .beta2 = 0.999F};
  const double size = GENERATE(1.0, 0x1p-100);
  const cuda::Stream stream;
  const cuda::Matrix<Bf16> zeros(shape.depth, shape.cols, 128, stream);
  const std::size_t count = static_cast<std::size_t>(shape.rows) * shape.cols;
  Layer layer(stream, shape.rows, shape.cols - 1, 2);
  for (int array = 0; array < 3; ++array) layer.set(array, std::vector<double>(count, size));

  std::vector<reference::StepState> states;
  for (int step = 1; step <= 1000; ++step)
    states.push_back({.constants = reference::step_constants<float>(optimizer, 0, step), .steps = step});
  const cuda::Buffer<reference::StepState> steps(states, stream);
  for (std::size_t step = 0; step < steps.size(); ++step) {
    gemm::multiply(card, stream,
                   gemm::Product<gemm::PackedUpdate<2>>{zeros.all().with_cols(shape.rows), zeros.all(),
                                                        layer.update<2>(steps.data() + step)});
  }
  // Rounded to nearest, it would not have moved. Each one's random walk has a deviation of about 7%.
  const double want = size * std::pow(0.999, 1000);
  const std::vector<double> got = layer.get(2);
  REQUIRE(std::abs(std::accumulate(got.begin(), got.end(), 0.0) / static_cast<double>(count) - want) <=
          0.01 * want);
  REQUIRE(budget_used(got, std::vector<double>(count, want), 0.35 * want) <= 1);
}

}  // namespace perceptile::test
