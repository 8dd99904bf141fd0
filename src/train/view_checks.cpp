#include "train/view_checks.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>

#include "engine/host_matrix.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

void require_shape(const char* name, ConstMatrixView view, std::optional<std::int64_t> rows,
                   std::int64_t columns) {
  if (view.element < Element::fp32 || view.element > Element::int64)
    throw Error(fmt::format("'{}' has an unknown element type", name));
  if (view.memory != Memory::host && view.memory != Memory::device)
    throw Error(fmt::format("'{}' is neither on the host nor on the device", name));
  if (view.rows < 0 || view.rows > std::numeric_limits<std::int32_t>::max())
    throw Error(fmt::format("'{}' cannot have {} rows", name, view.rows));
  if (view.columns != columns || view.rows != rows.value_or(view.rows)) {
    throw Error(fmt::format("'{}' is {} x {}, but must be {} x {}", name, view.rows, view.columns,
                            rows.value_or(view.rows), columns));
  }
  if (view.rows == 0) return;
  if (view.data == nullptr) throw Error(fmt::format("'{}' is null", name));
  if (view.stride < columns || view.stride > (std::int64_t{1} << 59) / view.rows)
    throw Error(fmt::format("'{}' has {} columns, so its stride cannot be {}", name, columns, view.stride));
  if (reinterpret_cast<std::uintptr_t>(view.data) % bytes_of(view.element) != 0)
    throw Error(fmt::format("'{}' is not aligned to its elements", name));
}

std::pair<std::uintptr_t, std::uintptr_t> extent_of(ConstMatrixView view) {
  const auto first = reinterpret_cast<std::uintptr_t>(view.data);
  return {first, first + ((view.rows - 1) * view.stride + view.columns) * bytes_of(view.element)};
}

/// Two blocks of columns in one matrix interleave without sharing an element.
bool overlap(ConstMatrixView a, ConstMatrixView b) {
  if (a.data > b.data) std::swap(a, b);
  if (extent_of(a).second <= extent_of(b).first) return false;
  const std::uintptr_t pitch = a.stride * bytes_of(a.element);
  if (std::cmp_not_equal(pitch, b.stride * bytes_of(b.element))) return true;
  const auto offset = static_cast<std::int64_t>((extent_of(b).first - extent_of(a).first) % pitch);
  return offset < a.columns * bytes_of(a.element) ||
         std::cmp_greater(offset + b.columns * bytes_of(b.element), pitch);
}

}  // namespace

void require_floats(const char* name, ConstMatrixView view, std::optional<std::int64_t> rows,
                    std::int64_t columns) {
  require_shape(name, view, rows, columns);
  if (is_integer(view.element)) throw Error(fmt::format("'{}' must hold floats, not integers", name));
}

void require_pass(const Network& network, ConstMatrixView x, ConstMatrixView y) {
  require_floats("x", x, std::nullopt, network.inputs());
  require_floats("y", y, x.rows, network.classes());
  if (x.rows > 0 && overlap(x, y)) throw Error("'x' and 'y' overlap");
}

void require_flat(const Network& network, ConstMatrixView flat) {
  require_shape("flat", flat, 1, static_cast<std::int64_t>(network.parameter_count()));
  if (flat.element != Element::fp32) throw Error("'flat' must be in fp32");
}

void require_values(ConstMatrixView view, reference::Fault what, int classes) {
  if (view.memory == Memory::host && view.data != nullptr)
    require_accepted({.from = view, .check = what, .classes = classes});
}

void require_examples(const Network& network, const Examples& examples) {
  const auto& [x, targets, weights] = examples;
  require_floats("x", x, std::nullopt, network.inputs());
  const bool labels = is_integer(targets.element);
  if (labels && network.task == Task::regress)
    throw Error("the net is a regression, so its targets must be floats, not integer labels");
  if (!labels && targets.columns == 1 && network.classes() > 1)
    throw Error(fmt::format("'targets' must be integer labels, or floats in {} columns", network.classes()));
  require_shape("targets", targets, x.rows, labels ? 1 : network.classes());
  if (weights.data != nullptr || weights.rows != 0) require_floats("weights", weights, x.rows, 1);
  require_values(x, reference::Fault::input);
  require_values(targets, labels ? reference::Fault::label : reference::Fault::target, network.classes());
  require_values(weights, reference::Fault::weight);
}

void require_rate(float rate) {
  if (!std::isfinite(rate) || rate < 0)
    throw Error(fmt::format("the rate must be finite and at least 0, not {:g}", rate));
}

}  // namespace perceptile
