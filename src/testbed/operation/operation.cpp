#include "testbed/operation/operation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "perceptile/error.hpp"
#include "reference/activation.hpp"
#include "util/cores.hpp"

namespace perceptile::testbed {

const std::vector<Operation>& operations() {
  using namespace declared;
  static const std::vector<Operation> all{
      linear_forward(), linear_backward(), weight_update(), activation_forward(), activation_backward(),
      loss(),           deform(),          gemm()};
  return all;
}

const Operation& operation_named(std::string_view name) {
  std::string choices;
  for (const Operation& operation : operations()) {
    if (operation.name == name) return operation;
    choices.append(choices.empty() ? "" : ", ").append(operation.name);
  }
  throw Error(fmt::format("unknown operation '{}' (choose from {})", name, choices));
}

std::pair<const Operation*, const Builtin*> find_builtin(std::string_view name) {
  for (const Operation& operation : operations()) {
    for (const Builtin& builtin : operation.builtins) {
      if (operation.name_of(builtin) == name) return {&operation, &builtin};
    }
  }
  return {};
}

std::string Operation::name_of(const Builtin& builtin) const {
  return builtin.storage == Type::fp32
             ? fmt::format("builtin:{}", name)
             : fmt::format("builtin:{}-{}", name, testbed::name_of(builtin.storage));
}

const Variant* Operation::variant_of(const perceptile_dims& dims) const {
  const auto found = std::ranges::find_if(variants, [&](const Variant& each) {
    return each.activation == dims.activation && each.variant == dims.variant;
  });
  return found == variants.end() ? nullptr : &*found;
}

std::string Operation::describe(const perceptile_dims& dims) const {
  const std::string text = uses_inputs ? fmt::format("{} x {} x {}", dims.rows, dims.inputs, dims.outputs)
                                       : fmt::format("{} x {}", dims.rows, dims.outputs);
  const Variant* variant = variant_of(dims);
  if (variant == nullptr && has_activation())
    return fmt::format("{}, {}", text, reference::activations.at(dims.activation).name);
  return variant == nullptr || variant->name.empty() ? text : fmt::format("{}, {}", text, variant->name);
}

Case Operation::case_of(const perceptile_dims& dims, Values values, Spacing spacing, int turn) const {
  Case result{dims, values, spacing};
  for (std::size_t i = 0; i < settings.size(); ++i) {
    const Setting& setting = settings[i];
    const std::size_t place = i == 1 ? turn + turn / 3 : turn;
    const std::vector<float>& choices = values == Values::integers ? setting.whole : setting.usual;
    result.settings.at(i) = setting.words.empty() ? choices[place % choices.size()]
                                                  : static_cast<float>(place % setting.words.size());
  }
  if (picks_operand(spacing)) result.operand = turn % static_cast<int>(operands().size());
  return result;
}

bool Operation::has_corner(const Case& test_case) const {
  for (std::size_t i = 0; i < settings.size(); ++i) {
    if (std::ranges::count(settings[i].corners, test_case.settings.at(i)) > 0) return true;
  }
  return false;
}

Problem Operation::outline(const Case& test_case, const Claims& claims) const {
  Generator blank(claims);
  return make_inputs(test_case, blank);
}

std::vector<std::string> Operation::operands() const {
  std::vector<std::string> names;
  for (const Tensor& tensor : outline({{1, 1, 1, variants[0].activation, variants[0].variant}}).tensors)
    names.push_back(tensor.name);
  return names;
}

/// An infinity is taken as a huge number, which gives a function's limit there. A result that a NaN in its
/// place would reach may be NaN instead, as after a compensated sum or a product with 0.
void Operation::compute_expected(Problem& problem) const {
  if (problem.source.values != Values::infinite) return oracle(problem);
  constexpr float huge = 1e30F;
  const auto with_infinity_as = [&](float stand_in) {
    Problem finite = problem;
    for (Tensor& tensor : finite.tensors) {
      for (float& value : tensor.values) value = std::isinf(value) ? std::copysign(stand_in, value) : value;
    }
    oracle(finite);
    return finite;
  };
  const Problem tainted = with_infinity_as(NAN);
  const Problem limit = with_infinity_as(huge);
  for (std::size_t i = 0; i < problem.tensors.size(); ++i) {
    Tensor& tensor = problem.tensors[i];
    tensor.budget = limit.tensors[i].budget;
    tensor.expected = limit.tensors[i].expected;
    for (std::size_t at = 0; at < tensor.expected.size(); ++at) {
      Expected& expected = tensor.expected[at];
      const Expected& with_nan = tainted.tensors[i].expected[at];
      if (std::abs(expected.value) > std::sqrt(huge)) expected = {std::copysign(HUGE_VAL, expected.value)};
      expected.may_be_nan = expected.may_be_nan || with_nan.may_be_nan || std::isnan(with_nan.value) ||
                            std::isinf(expected.value);
    }
  }
}

void Operation::require_testable(const perceptile_dims& dims) const {
  const bool is_mse = id == PERCEPTILE_LOSS && dims.variant == PERCEPTILE_SQUARED_ERROR;  // of any activation
  if ((variant_of(dims) == nullptr && !is_mse) || (uses_inputs && dims.inputs == 0))
    throw Error(fmt::format("that case is not one of {}", name));
  if (flops(dims) > 1e12 ||
      std::max({dims.rows * dims.inputs, dims.rows * dims.outputs, dims.inputs * dims.outputs}) > 1 << 27)
    throw Error("that case is too large: a matrix may have 2^27 elements, and a call 10^12 operations");
}

double Problem::bytes() const {
  double total = 0;
  for (const Tensor& tensor : tensors)
    total += static_cast<double>(tensor.size() * size_of(tensor.type) *
                                 (tensor.role == Tensor::Role::updated ? 2 : 1));
  return total;
}

void Problem::each_row(std::initializer_list<Tensor*> results,
                       const std::function<void(std::int64_t, std::int64_t)>& compute) const {
  const std::int64_t count = ((*results.begin())->rows + stride - 1) / stride;
  for (Tensor* result : results) result->expected.resize(count * result->cols);
#pragma omp parallel for if (bytes() > 1e6) num_threads(default_threads())
  for (std::int64_t place = 0; place < count; ++place) compute(place * stride, place);
}

}  // namespace perceptile::testbed
