// Both losses, with their gradients.
#include "reference/loss.hpp"

#include "testbed/operation/bounds.hpp"

namespace perceptile::testbed::declared {
namespace {

Problem loss_inputs(const Case& test_case, Generator& generator) {
  using Args = perceptile_loss_args;
  const auto [rows, inputs, classes, activation, kind] = test_case.dims;
  Args args{};
  args.dims = test_case.dims;
  args.smoothing = test_case.settings[0];
  args.scale = test_case.settings[1];
  Problem problem(test_case, generator, args,
                  {matrix("z", Tensor::Role::input, generator, rows, classes, offsetof(Args, z)),
                   vector("labels", Tensor::Role::input, Type::int32, rows, offsetof(Args, labels)),
                   vector("loss", Tensor::Role::output, Type::fp32, rows, offsetof(Args, loss)),
                   matrix("delta", Tensor::Role::output, generator, rows, classes, offsetof(Args, delta))});
  generator.fill(problem.tensors[0], Meaning::z);
  for (std::int64_t row = 0; row < rows && !generator.is_blank(); ++row)
    problem.tensors[1].values.push_back(static_cast<float>(generator.index(classes)));
  // A random label may happen to fit a type that is too narrow for the last class.
  if (classes > 256 && !generator.is_blank())
    problem.tensors[1].values.back() = static_cast<float>(classes - 1);
  return problem;
}

void loss_reference(Problem& problem) {
  const auto args = problem.typed<perceptile_loss_args>();
  const std::int64_t classes = args.dims.outputs;
  const Loss kind{args.dims.variant};
  const bool exact = kind == Loss::squared_error && bounds::is_exact(problem);
  const double unit = bounds::function_unit(problem);
  // Sums over the classes have terms of one sign, and unless z is spread out, many are equal. A unit here is
  // two roundoffs.
  const Values values = problem.source.values;
  const double summing =
      bounds::growth_of(classes, values != Values::both_signs && values != Values::positive) / 2;
  Tensor& loss = problem.tensors[2];
  Tensor& delta = problem.tensors[3];
  problem.stride = 1;
  loss.expected.resize(args.dims.rows);
  problem.each_row({&delta}, [&](std::int64_t row, std::int64_t /*place*/) {
    const std::vector<double> z = row_of(problem.tensors[0], row);
    const auto label = static_cast<std::int32_t>(problem.tensors[1].values[row]);
    std::vector<double> deltas(classes);
    double total = 0;
    reference::loss_and_delta<double>(1, classes, kind, Activation{args.dims.activation}, args.smoothing, 1,
                                      z.data(), &label, &total, deltas.data());
    const double peak = std::abs(std::ranges::max(z));
    double total_size = (1 + summing) * total + (kind == Loss::cross_entropy ? 1 + summing + peak : 0);
    for (std::int64_t k = 0; k < classes; ++k) {
      const auto target = reference::smoothed_label<double>(k == label, args.smoothing, classes);
      double size = 0;
      if (kind == Loss::cross_entropy) {
        // An absolute error in the exponent, which may hold z or the peak, is a relative one in the
        // probability.
        size = std::abs(deltas[k] + target) * (2 + summing + std::abs(z[k]) + peak) + target;
        total_size += target * std::abs(z[k]);
      } else {
        const bounds::Unit activated = bounds::activated(args.dims.activation, z[k]);
        const double miss = std::abs(activated.value - (2 * target - 1));
        size = std::abs(activated.slope) * (activated.value_size + 1) + miss * activated.slope_size;
        total_size += miss * (activated.value_size + 1);
      }
      delta.expected[row * classes + k] =
          bounds::stored(delta, args.scale * deltas[k], unit * std::abs(args.scale) * size, exact);
    }
    loss.expected[row] = bounds::stored(loss, total, unit * total_size, exact);
  });
}

}  // namespace

Operation loss() {
  return {
      .id = PERCEPTILE_LOSS,
      .summary = "each row's loss, and its gradient with respect to z",
      .variants = {{"cross-entropy", PERCEPTILE_IDENTITY, PERCEPTILE_CROSS_ENTROPY},
                   {"mse", PERCEPTILE_IDENTITY, PERCEPTILE_SQUARED_ERROR, true},
                   {"mse of scaled-tanh", PERCEPTILE_SCALED_TANH, PERCEPTILE_SQUARED_ERROR},
                   {"mse of tanh", PERCEPTILE_TANH, PERCEPTILE_SQUARED_ERROR}},
      .variant_words = {"mse", "cross-entropy"},
      .settings = {{.name = "smoothing", .usual = {0, 0.1F, 0.25F}, .whole = {0}, .least = 0, .most = 1},
                   {.name = "scale", .usual = {1, 0.3F, 1.5F}, .whole = {1, 0.5F, 2}, .corners = {0}}},
      .timed = {{1, 0, 10, PERCEPTILE_SCALED_TANH, PERCEPTILE_SQUARED_ERROR},
                {64, 0, 10, 0, PERCEPTILE_CROSS_ENTROPY},
                {4096, 0, 100, 0, PERCEPTILE_CROSS_ENTROPY}},
      .builtins = {{"loss", "elementwise/loss.cu"}},
      .make_inputs = loss_inputs,
      .oracle = loss_reference,
      .flops = [](const perceptile_dims& dims) { return 4 * static_cast<double>(dims.rows * dims.outputs); },
      .uses_inputs = false};
}

}  // namespace perceptile::testbed::declared
