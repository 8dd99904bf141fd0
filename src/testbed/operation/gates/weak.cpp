// Two checks that other harnesses rely on, kept only to show what they miss. Like those, they start from
// zeroed outputs and dense rows, and look at nothing but the results.
#include <cmath>

#include "testbed/operation/gates/single_calls.hpp"

namespace perceptile::testbed::gates {
namespace {

Finding all_close(KernelUnderTest& subject, Size size, Values values, int seeds) {
  const Operation& operation = subject.operation();
  if (operation.id == PERCEPTILE_DEFORM)
    size = size.rows > 2 ? Size{size.rows, 784, 841} : Size{size.rows, 4, 4};
  const std::vector<Shape> shapes = fit(subject, {size}, operation.variants, Variants::each);
  if (shapes.empty()) return not_run("the kernel does not support its shape");
  subject.stop_worker();
  for (const Shape& shape : shapes) {
    for (int seed = 0; seed < seeds; ++seed) {
      const Case test_case = operation.case_of(shape.dims, values, Spacing::dense, 0);
      Generator generator(test_case, subject.kernel().claims(), seed);
      Problem problem = operation.make_inputs(test_case, generator);
      operation.compute_expected(problem);
      for (Tensor& tensor : problem.tensors) {
        for (Expected& expected : tensor.expected)
          expected = {expected.value, 0, 1e-3 + 1e-3 * std::abs(expected.value) + expected.slack};
      }
      Staging staging(problem, subject.kernel().alignment, shape.workspace, std::byte{0});
      require_right(problem, staging, subject.ask(staging.call));
    }
  }
  return {};
}

}  // namespace

Finding allclose_on_five_seeds(KernelUnderTest& subject) {
  return all_close(subject, {64, 128, 64}, Values::both_signs, 5);
}
Finding tiny_literals(KernelUnderTest& subject) { return all_close(subject, {2, 3, 2}, Values::integers, 1); }

}  // namespace perceptile::testbed::gates
