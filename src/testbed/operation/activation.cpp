// The activations on their own.
#include "testbed/operation/bounds.hpp"

namespace perceptile::testbed::declared {
namespace {

Problem activation_inputs(const Case& test_case, Generator& generator) {
  using Args = perceptile_activation_forward_args;
  const auto [rows, inputs, cols, activation, variant] = test_case.dims;
  Problem problem(test_case, generator, Args{test_case.dims, {}, {}},
                  {matrix("z", Tensor::Role::input, generator, rows, cols, offsetof(Args, z)),
                   matrix("output", Tensor::Role::output, generator, rows, cols, offsetof(Args, output))});
  generator.fill(problem.tensors[0], Meaning::z);
  return problem;
}

void activation_reference(Problem& problem) {
  const Tensor& z = problem.tensors[0];
  Tensor& output = problem.tensors[1];
  const double unit = bounds::function_unit(problem);
  problem.each_row({&output}, [&](std::int64_t row, std::int64_t place) {
    for (std::int64_t col = 0; col < z.cols; ++col) {
      const bounds::Unit activated =
          bounds::activated(problem.source.dims.activation, z.values[row * z.cols + col]);
      output.expected[place * z.cols + col] =
          bounds::stored(output, activated.value, unit * activated.value_size, bounds::is_exact(problem));
    }
  });
}

Problem slope_inputs(const Case& test_case, Generator& generator) {
  using Args = perceptile_activation_backward_args;
  const auto [rows, inputs, cols, activation, variant] = test_case.dims;
  Problem problem(test_case, generator, Args{test_case.dims, {}, {}, {}},
                  {matrix("z", Tensor::Role::input, generator, rows, cols, offsetof(Args, z)),
                   matrix("gradient", Tensor::Role::input, generator, rows, cols, offsetof(Args, gradient)),
                   matrix("delta", Tensor::Role::output, generator, rows, cols, offsetof(Args, delta))});
  generator.fill(problem.tensors[0], Meaning::z);
  generator.fill(problem.tensors[1], Meaning::delta);
  return problem;
}

void slope_reference(Problem& problem) {
  const Tensor& z = problem.tensors[0];
  Tensor& delta = problem.tensors[2];
  const bool is_piecewise = reference::info_of(Activation{problem.source.dims.activation}).piecewise_linear;
  const double unit = bounds::function_unit(problem);
  problem.each_row({&delta}, [&](std::int64_t row, std::int64_t place) {
    for (std::int64_t col = 0; col < z.cols; ++col) {
      const float input = z.values[row * z.cols + col];
      const bounds::Unit activated = bounds::activated(problem.source.dims.activation, input);
      const double gradient = problem.tensors[1].values[row * z.cols + col];
      Expected& expected = delta.expected[place * z.cols + col];
      expected = bounds::stored(delta, gradient * activated.slope,
                                unit * std::abs(gradient) * activated.slope_size, bounds::is_exact(problem));
      // Libraries differ on the side of a kink that NaN is on, and may select a 0 in place of multiplying by
      // it.
      if (is_piecewise && std::isnan(input)) expected = {.slack = HUGE_VAL, .may_be_nan = true};
      if (is_piecewise && input <= 0 && activated.slope == 0 && std::isnan(gradient))
        expected = {.may_be_nan = true};
    }
  });
}

double one_for_each(const perceptile_dims& dims) { return static_cast<double>(dims.rows * dims.outputs); }

std::vector<perceptile_dims> timed_activations() {
  return {{1, 0, 2500, PERCEPTILE_SCALED_TANH, 0},
          {64, 0, 128, PERCEPTILE_RELU, 0},
          {1024, 0, 4096, PERCEPTILE_SILU, 0}};
}

}  // namespace

std::vector<Variant> activation_variants() {
  std::vector<Variant> variants;
  variants.reserve(reference::activations.size());
  for (const reference::ActivationInfo& activation : reference::activations)
    variants.push_back(
        {.name = activation.name, .activation = activation.abi, .exact = activation.piecewise_linear});
  return variants;
}

Operation activation_forward() {
  return {.id = PERCEPTILE_ACTIVATION_FORWARD,
          .summary = "output = activation(z)",
          .variants = activation_variants(),
          .timed = timed_activations(),
          .builtins = {{"activation_forward", "elementwise/activation.cu"}},
          .make_inputs = activation_inputs,
          .oracle = activation_reference,
          .flops = one_for_each,
          .uses_inputs = false,
          .works_in_place = true};
}

Operation activation_backward() {
  return {.id = PERCEPTILE_ACTIVATION_BACKWARD,
          .summary = "delta = gradient * activation'(z)",
          .variants = activation_variants(),
          .timed = timed_activations(),
          .builtins = {{"activation_backward", "elementwise/activation.cu"}},
          .make_inputs = slope_inputs,
          .oracle = slope_reference,
          .flops = one_for_each,
          .uses_inputs = false,
          .works_in_place = true};
}

}  // namespace perceptile::testbed::declared
