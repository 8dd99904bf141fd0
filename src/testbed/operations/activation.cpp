// The activations on their own.
#include "model/names.hpp"
#include "testbed/operations/bounds.hpp"

namespace perceptile::testbed::declared {
namespace {

Problem pose_activation(const Case& own, Draw& draw) {
  using Args = perceptile_activation_forward_args;
  const auto [rows, inputs, cols, activation, variant] = own.dims;
  Problem problem(own, draw, Args{own.dims, {}, {}},
                  {matrix("z", Tensor::Role::input, draw, rows, cols, offsetof(Args, z)),
                   matrix("output", Tensor::Role::output, draw, rows, cols, offsetof(Args, output))});
  draw.fill(problem.tensors[0], Meaning::z);
  return problem;
}

void solve_activation(Problem& problem) {
  const Tensor& z = problem.tensors[0];
  Tensor& output = problem.tensors[1];
  const double unit = bounds::function_unit(problem);
  problem.each_row({&output}, [&](std::int64_t row, std::int64_t place) {
    for (std::int64_t col = 0; col < z.cols; ++col) {
      const bounds::Unit own =
          bounds::activated(problem.source.dims.activation, z.values[row * z.cols + col]);
      output.expected[place * z.cols + col] =
          bounds::stored(output, own.value, unit * own.value_size, bounds::is_exact(problem));
    }
  });
}

Problem pose_slope(const Case& own, Draw& draw) {
  using Args = perceptile_activation_backward_args;
  const auto [rows, inputs, cols, activation, variant] = own.dims;
  Problem problem(own, draw, Args{own.dims, {}, {}, {}},
                  {matrix("z", Tensor::Role::input, draw, rows, cols, offsetof(Args, z)),
                   matrix("gradient", Tensor::Role::input, draw, rows, cols, offsetof(Args, gradient)),
                   matrix("delta", Tensor::Role::output, draw, rows, cols, offsetof(Args, delta))});
  draw.fill(problem.tensors[0], Meaning::z);
  draw.fill(problem.tensors[1], Meaning::delta);
  return problem;
}

void solve_slope(Problem& problem) {
  const Tensor& z = problem.tensors[0];
  Tensor& delta = problem.tensors[2];
  const double unit = bounds::function_unit(problem);
  problem.each_row({&delta}, [&](std::int64_t row, std::int64_t place) {
    for (std::int64_t col = 0; col < z.cols; ++col) {
      const bounds::Unit own =
          bounds::activated(problem.source.dims.activation, z.values[row * z.cols + col]);
      const double gradient = problem.tensors[1].values[row * z.cols + col];
      delta.expected[place * z.cols + col] = bounds::stored(
          delta, gradient * own.slope, unit * std::abs(gradient) * own.slope_size, bounds::is_exact(problem));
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
  std::vector<Variant> variants{{"identity", PERCEPTILE_IDENTITY, 0, true}};
  for (const auto& [name, value] : activation_names)
    variants.push_back({name, static_cast<std::int32_t>(value), 0, value == Activation::relu});
  return variants;
}

Operation activation_forward() {
  return {"activation-forward",
          "output = activation(z)",
          PERCEPTILE_ACTIVATION_FORWARD,
          activation_variants(),
          timed_activations(),
          pose_activation,
          solve_activation,
          one_for_each,
          false};
}

Operation activation_backward() {
  return {"activation-backward",
          "delta = gradient * activation'(z)",
          PERCEPTILE_ACTIVATION_BACKWARD,
          activation_variants(),
          timed_activations(),
          pose_slope,
          solve_slope,
          one_for_each,
          false};
}

}  // namespace perceptile::testbed::declared
