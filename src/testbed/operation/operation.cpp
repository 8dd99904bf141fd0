#include "testbed/operation/operation.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "perceptile/error.hpp"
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
  return variant == nullptr || variant->name.empty() ? text : fmt::format("{}, {}", text, variant->name);
}

void Operation::require_testable(const perceptile_dims& dims) const {
  if (variant_of(dims) == nullptr || (uses_inputs && dims.inputs == 0))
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
