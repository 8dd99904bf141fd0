// Two checks that other harnesses rely on, kept only to show what they miss. Like those, they start from
// zeroed outputs and dense rows, and look at nothing but the results.
#include <cmath>

#include "testbed/gates/single_calls.hpp"

namespace perceptile::testbed::gates {
namespace {

Finding all_close(Trial& trial, Size size, Values values, int seeds) {
  const Operation& operation = trial.operation();
  if (operation.id == PERCEPTILE_DEFORM)
    size = size.rows > 2 ? Size{size.rows, 784, 841} : Size{size.rows, 4, 4};
  const std::vector<Shape> shapes = fit(trial, {size}, operation.variants, Variants::each);
  if (shapes.empty()) return not_run("the kernel does not support its shape");
  trial.dismiss_worker();
  for (const Shape& shape : shapes) {
    for (int seed = 0; seed < seeds; ++seed) {
      const Case own{shape.dims, values};
      Draw draw(own, trial.precision(), seed);
      Problem problem = operation.pose(own, draw);
      operation.solve(problem);
      for (Tensor& tensor : problem.tensors) {
        for (Expected& expected : tensor.expected)
          expected = {expected.value, 0, 1e-3 + 1e-3 * std::abs(expected.value) + expected.slack};
      }
      Staging staging(problem, trial.kernel().alignment, shape.workspace, std::byte{0});
      require_right(problem, staging, trial.ask(staging.call));
    }
  }
  return {};
}

}  // namespace

Finding allclose_on_five_seeds(Trial& trial) {
  return all_close(trial, {64, 128, 64}, Values::both_signs, 5);
}
Finding tiny_literals(Trial& trial) { return all_close(trial, {2, 3, 2}, Values::integers, 1); }

}  // namespace perceptile::testbed::gates
