// The operations that are matrix products.
#include "reference/linear.hpp"

#include "testbed/operation/bounds.hpp"

namespace perceptile::testbed::declared {
namespace {

using Role = Tensor::Role;

/// An operand in double, and the sizes of its elements. The reference loops run on both: the second run
/// yields the sum of the terms' sizes, which the error of a sum is relative to.
struct Both {
  std::array<std::vector<double>, 2> parts;

  explicit Both(std::vector<double> values) : parts{values, std::move(values)} {
    for (double& size : parts[1]) size = std::abs(size);
  }
  explicit Both(const Tensor& tensor)
      : Both(std::vector<double>(tensor.values.begin(), tensor.values.end())) {}
  explicit Both(std::int64_t size) : Both(std::vector<double>(size)) {}

  double* operator[](int part) { return parts[part].data(); }
};

std::vector<double> column_of(const Tensor& tensor, std::int64_t col) {
  std::vector<double> values(tensor.rows);
  for (std::int64_t row = 0; row < tensor.rows; ++row) values[row] = tensor.values[row * tensor.cols + col];
  return values;
}

void expect_sums(const Problem& problem, Tensor& result, std::int64_t first, Both& sums) {
  for (std::size_t i = 0; i < sums.parts[0].size(); ++i) {
    result.expected[first + i] = bounds::stored(result, sums[0][i], bounds::fp32_roundoff * sums[1][i],
                                                problem.source.values == Values::integers);
  }
}

/// A 16-bit kernel may round its product before it adds the old result, as some of cuBLAS's do.
void allow_rounded_products(Tensor& result, std::int64_t first, const double* sums,
                            std::span<const float> old, float beta) {
  for (std::size_t i = 0; i < old.size() && result.type != Type::fp32; ++i) {
    const double product = sums[i] - double{beta} * old[i];
    if (rounded(result.type, static_cast<float>(product)) == product) continue;
    result.expected[first + i].slack = half_ulp(result.type, product) + 2 * half_ulp(result.type, sums[i]);
  }
}

/// Empty if the call does not read the result's old values.
std::span<const float> old_values(const Tensor& result, std::int64_t first, std::int64_t count) {
  return result.values.empty() ? std::span<const float>{} : std::span(result.values).subspan(first, count);
}

/// Turn 0 overwrites, and turn 1 is a step of SGD.
std::vector<Setting> blend_settings() {
  return {
      {.name = "beta", .usual = {0, 1, 0.9F}, .whole = {0, 1, -2}, .near = {0.99998F}},
      {.name = "alpha", .usual = {1, -0.3F, 0.7F}, .whole = {1, -2, 0.5F}, .corners = {0}, .near = {-1e-6F}}};
}

template <typename Args>
Args blend_of(const Case& test_case) {
  Args args{};
  args.dims = test_case.dims;
  args.beta = test_case.settings[0];
  args.alpha = test_case.settings[1];
  return args;
}

/// Gives a result's old values the size of the terms that are added to them.
void fill_blended(Tensor& tensor, const Case& test_case, Generator& generator) {
  if (tensor.role == Role::updated)
    generator.fill(tensor, test_case.values == Values::tiny ? Meaning::signal : Meaning::weight);
}

double product_flops(const perceptile_dims& dims) {
  return 2 * static_cast<double>(dims.rows) * static_cast<double>(dims.inputs * dims.outputs);
}

/// robust-kbench's MNIST layers, then two of the paper's for one sample.
std::vector<perceptile_dims> timed_layers(std::int32_t hidden, std::int32_t paper) {
  std::vector<perceptile_dims> shapes{{64, 1600, 128, hidden, 0}};
  for (const int rows : {4, 64}) {
    for (const int inputs : {128, 4096}) {
      for (const int outputs : {10, 4096}) shapes.push_back({rows, inputs, outputs, 0, 0});
    }
  }
  shapes.push_back({1, 841, 2500, paper, 0});
  shapes.push_back({1, 1000, 500, paper, 0});
  return shapes;
}

Problem forward_inputs(const Case& test_case, Generator& generator) {
  using Args = perceptile_linear_forward_args;
  const auto [rows, inputs, outputs, activation, variant] = test_case.dims;
  Args args{};
  args.dims = test_case.dims;
  Problem problem(test_case, generator, args,
                  {matrix("input", Role::input, generator, rows, inputs, offsetof(Args, input)),
                   matrix("weights", Role::input, generator, outputs, inputs, offsetof(Args, weights)),
                   vector("bias", Role::input, generator.precision().storage, outputs, offsetof(Args, bias)),
                   matrix("z", Role::output, generator, rows, outputs, offsetof(Args, z)),
                   matrix("output", Role::output, generator, rows, outputs, offsetof(Args, output))});
  generator.fill(problem.tensors[0], Meaning::signal);
  generator.fill(problem.tensors[1], Meaning::weight, inputs);
  generator.fill(problem.tensors[2], test_case.values == Values::tiny ? Meaning::signal : Meaning::weight);
  return problem;
}

void forward_reference(Problem& problem) {
  const perceptile_dims dims = problem.source.dims;
  Both weights(problem.tensors[1]);
  Both bias(problem.tensors[2]);
  Tensor& z = problem.tensors[3];
  Tensor& output = problem.tensors[4];
  z.budget = output.budget = bounds::of_sums(problem, dims.inputs);
  problem.each_row({&z, &output}, [&](std::int64_t row, std::int64_t place) {
    Both input(row_of(problem.tensors[0], row));
    Both sums(dims.outputs);
    for (const int part : {0, 1})
      reference::linear_forward(1, dims.inputs, dims.outputs, input[part], weights[part], bias[part],
                                sums[part]);
    expect_sums(problem, z, place * dims.outputs, sums);
    for (std::int64_t col = 0; col < dims.outputs; ++col) {
      // The activation passes z's error on by its steepest slope within reach, and may start from the stored
      // z.
      const double sum = sums[0][col];
      const double unit = bounds::fp32_roundoff * sums[1][col];
      const double storing = half_ulp(z.type, sum);
      const double reach = z.budget.largest * unit + storing;
      const bounds::Unit activated = bounds::activated(dims.activation, sum);
      const double slope = std::max({std::abs(activated.slope),
                                     std::abs(bounds::activated(dims.activation, sum - reach).slope),
                                     std::abs(bounds::activated(dims.activation, sum + reach).slope)});
      const bool is_smooth = !reference::info_of(Activation{dims.activation}).piecewise_linear;
      Expected& expected = output.expected[place * dims.outputs + col];
      expected = bounds::stored(
          output, activated.value,
          slope * unit + (is_smooth ? bounds::function_unit(problem) * activated.value_size : 0),
          bounds::is_exact(problem));
      if (is_smooth) expected.slack += slope * storing;
    }
  });
  if (problem.omits_z) z.expected.clear();
}

Problem backward_inputs(const Case& test_case, Generator& generator) {
  using Args = perceptile_linear_backward_args;
  const auto [rows, inputs, outputs, activation, variant] = test_case.dims;
  Problem problem(test_case, generator, Args{test_case.dims, {}, {}, {}},
                  {matrix("delta", Role::input, generator, rows, outputs, offsetof(Args, delta)),
                   matrix("weights", Role::input, generator, outputs, inputs, offsetof(Args, weights)),
                   matrix("gradient", Role::output, generator, rows, inputs, offsetof(Args, gradient))});
  generator.fill(problem.tensors[0], Meaning::delta);
  generator.fill(problem.tensors[1], Meaning::weight, outputs);
  return problem;
}

void backward_reference(Problem& problem) {
  const perceptile_dims dims = problem.source.dims;
  Both weights(problem.tensors[1]);
  Tensor& gradient = problem.tensors[2];
  gradient.budget = bounds::of_sums(problem, dims.outputs);
  problem.each_row({&gradient}, [&](std::int64_t row, std::int64_t place) {
    Both delta(row_of(problem.tensors[0], row));
    Both sums(dims.inputs);
    for (const int part : {0, 1})
      reference::linear_backward(1, dims.inputs, dims.outputs, delta[part], weights[part], sums[part]);
    expect_sums(problem, gradient, place * dims.inputs, sums);
  });
}

Problem update_inputs(const Case& test_case, Generator& generator) {
  using Args = perceptile_weight_update_args;
  const auto [rows, inputs, outputs, activation, variant] = test_case.dims;
  const auto args = blend_of<Args>(test_case);
  const Role role = args.beta == 0 ? Role::output : Role::updated;
  Problem problem(test_case, generator, args,
                  {matrix("delta", Role::input, generator, rows, outputs, offsetof(Args, delta)),
                   matrix("input", Role::input, generator, rows, inputs, offsetof(Args, input)),
                   matrix("weights", role, generator, outputs, inputs, offsetof(Args, weights)),
                   vector("bias", role, generator.precision().storage, outputs, offsetof(Args, bias))});
  // One factor is scaled like a weight, which keeps long sums within fp16's range.
  generator.fill(problem.tensors[0],
                 test_case.values == Values::positive || test_case.values == Values::saturating
                     ? Meaning::weight
                     : Meaning::delta,
                 rows);
  generator.fill(problem.tensors[1], Meaning::signal);
  fill_blended(problem.tensors[2], test_case, generator);
  fill_blended(problem.tensors[3], test_case, generator);
  return problem;
}

void update_reference(Problem& problem) {
  const auto args = problem.typed<perceptile_weight_update_args>();
  const perceptile_dims dims = args.dims;
  Both input(problem.tensors[1]);
  Tensor& weights = problem.tensors[2];
  Tensor& bias = problem.tensors[3];
  weights.budget = bias.budget = bounds::of_sums(problem, dims.rows);
  const auto update = [&](std::int64_t unit, std::int64_t inputs, Both& row) {
    Both delta(column_of(problem.tensors[0], unit));
    Both own_bias(std::vector<double>{args.beta == 0 ? 0 : bias.values[unit]});
    reference::weight_update<double>(dims.rows, inputs, 1, args.alpha, args.beta, delta[0], input[0], row[0],
                                     own_bias[0]);
    reference::weight_update<double>(dims.rows, inputs, 1, std::abs(args.alpha), std::abs(args.beta),
                                     delta[1], input[1], row[1], own_bias[1]);
    return own_bias;
  };
  problem.each_row({&weights}, [&](std::int64_t unit, std::int64_t place) {
    Both row = args.beta == 0 ? Both(dims.inputs) : Both(row_of(weights, unit));
    update(unit, dims.inputs, row);
    expect_sums(problem, weights, place * dims.inputs, row);
    allow_rounded_products(weights, place * dims.inputs, row[0],
                           old_values(weights, unit * dims.inputs, dims.inputs), args.beta);
  });
  bias.expected.resize(dims.outputs);
  Both none(0);
  for (std::int64_t unit = 0; unit < dims.outputs; ++unit) {
    Both sum = update(unit, 0, none);
    expect_sums(problem, bias, unit, sum);
    allow_rounded_products(bias, unit, sum[0], old_values(bias, unit, 1), args.beta);
  }
}

Problem gemm_inputs(const Case& test_case, Generator& generator) {
  using Args = perceptile_gemm_args;
  const auto [rows, depth, cols, activation, layout] = test_case.dims;
  const auto args = blend_of<Args>(test_case);
  const bool a_turned = layout == PERCEPTILE_TN;
  const bool b_turned = layout == PERCEPTILE_NT;
  Problem problem(
      test_case, generator, args,
      {matrix("a", Role::input, generator, a_turned ? depth : rows, a_turned ? rows : depth,
              offsetof(Args, a)),
       matrix("b", Role::input, generator, b_turned ? cols : depth, b_turned ? depth : cols,
              offsetof(Args, b)),
       matrix("c", args.beta == 0 ? Role::output : Role::updated, generator, rows, cols, offsetof(Args, c))});
  generator.fill(problem.tensors[0], Meaning::signal);
  generator.fill(problem.tensors[1], Meaning::weight, depth);
  fill_blended(problem.tensors[2], test_case, generator);
  return problem;
}

void gemm_reference(Problem& problem) {
  const auto args = problem.typed<perceptile_gemm_args>();
  const perceptile_dims dims = args.dims;
  const Tensor& a = problem.tensors[0];
  Both b(problem.tensors[1]);
  Tensor& c = problem.tensors[2];
  c.budget = bounds::of_sums(problem, dims.inputs);
  const std::vector<double> no_bias(dims.outputs);
  problem.each_row({&c}, [&](std::int64_t row, std::int64_t place) {
    Both left(dims.variant == PERCEPTILE_TN ? column_of(a, row) : row_of(a, row));
    Both old = args.beta == 0 ? Both(dims.outputs) : Both(row_of(c, row));
    Both sums(dims.outputs);
    for (const int part : {0, 1}) {
      if (dims.variant == PERCEPTILE_NT) {
        reference::linear_forward(1, dims.inputs, dims.outputs, left[part], b[part], no_bias.data(),
                                  sums[part]);
      } else {
        reference::linear_backward(1, dims.outputs, dims.inputs, left[part], b[part], sums[part]);
      }
    }
    for (std::int64_t col = 0; col < dims.outputs; ++col) {
      sums[0][col] = args.alpha * sums[0][col] + args.beta * old[0][col];
      sums[1][col] = std::abs(args.alpha) * sums[1][col] + std::abs(args.beta) * old[1][col];
    }
    expect_sums(problem, c, place * dims.outputs, sums);
    allow_rounded_products(c, place * dims.outputs, sums[0], old_values(c, row * dims.outputs, dims.outputs),
                           args.beta);
  });
}

}  // namespace

Operation linear_forward() {
  return {.id = PERCEPTILE_LINEAR_FORWARD,
          .summary = "z = input * weights^T + bias, output = activation(z)",
          .variants = activation_variants(),
          .timed = timed_layers(PERCEPTILE_RELU, PERCEPTILE_SCALED_TANH),
          .builtins = {{"linear_forward", "gemm/forward.cu"}},
          .make_inputs = forward_inputs,
          .oracle = forward_reference,
          .flops = product_flops,
          .is_product = true};
}

Operation linear_backward() {
  return {.id = PERCEPTILE_LINEAR_BACKWARD,
          .summary = "gradient = delta * weights",
          .variants = {{"", 0, 0, true}},
          .timed = timed_layers(0, 0),
          .builtins = {{"linear_backward", "gemm/backward.cu"}},
          .make_inputs = backward_inputs,
          .oracle = backward_reference,
          .flops = product_flops,
          .is_product = true};
}

Operation weight_update() {
  return {.id = PERCEPTILE_WEIGHT_UPDATE,
          .summary = "weights = beta * weights + alpha * delta^T * input, and the bias likewise",
          .variants = {{"", 0, 0, true}},
          .settings = blend_settings(),
          .timed = timed_layers(0, 0),
          .builtins = {{"weight_update", "gemm/update.cu"}},
          .make_inputs = update_inputs,
          .oracle = update_reference,
          .flops = product_flops,
          .is_product = true};
}

Operation gemm() {
  return {.id = PERCEPTILE_GEMM,
          .summary = "c = beta * c + alpha * a * b",
          .variants = {{"nt", 0, PERCEPTILE_NT, true},
                       {"nn", 0, PERCEPTILE_NN, true},
                       {"tn", 0, PERCEPTILE_TN, true}},
          .variant_words = {"nt", "nn", "tn"},
          .settings = blend_settings(),
          .timed = {{1, 1024, 2048, 0, PERCEPTILE_NT},
                    {64, 1600, 128, 0, PERCEPTILE_NT},
                    {256, 2048, 1024, 0, PERCEPTILE_NN},
                    {2048, 256, 1024, 0, PERCEPTILE_TN},
                    {2048, 2048, 2048, 0, PERCEPTILE_NT}},
          .builtins = {{"product", "gemm/product.cu"},
                       {"product_fp16", "", Type::fp16},
                       {"product_bf16", "", Type::bf16}},
          .make_inputs = gemm_inputs,
          .oracle = gemm_reference,
          .flops = product_flops,
          .is_product = true};
}

}  // namespace perceptile::testbed::declared
