// Cuts a long `Net::train` on the host's arrays into calls between which Python can see Ctrl-C.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "perceptile/view.hpp"

namespace perceptile::python {

template <typename T>
bool all_of(ConstMatrixView view, auto holds) {
  for (std::int64_t row = 0; row < view.rows; ++row) {
    const T* first = static_cast<const T*>(view.data) + row * view.stride;
    if (!std::all_of(first, first + view.columns, holds)) return false;
  }
  return true;
}

/// Whether floats are finite in fp32, and not negative unless `any_sign`, and integers are below `classes`.
inline bool has_valid_values(ConstMatrixView view, bool any_sign, int classes) {
  if (reinterpret_cast<std::uintptr_t>(view.data) % bytes_of(view.element) != 0) return false;
  const auto is_label = [=](std::int64_t label) { return label >= 0 && label < classes; };
  const auto is_number = [=](double value) {
    return std::abs(value) <= std::numeric_limits<float>::max() && (any_sign || value >= 0);
  };
  const int infinity = view.element == Element::fp16 ? 0x7C00 : 0x7F80;
  const auto is_short_number = [=](std::uint16_t bits) {
    return (any_sign ? bits & 0x7FFF : bits) < infinity;
  };
  if (view.element == Element::int32) return all_of<std::int32_t>(view, is_label);
  if (view.element == Element::int64) return all_of<std::int64_t>(view, is_label);
  if (view.element == Element::fp32) return all_of<float>(view, is_number);
  if (view.element == Element::fp64) return all_of<double>(view, is_number);
  return all_of<std::uint16_t>(view, is_short_number);
}

/// Bad input must change nothing, so a call that a later slice might refuse is not cut: `Net` then checks all
/// of it first, and names the fault.
inline bool can_be_sliced(ConstMatrixView x, ConstMatrixView targets, ConstMatrixView weights, bool weighted,
                          int classes) {
  const auto is_sound = [&](ConstMatrixView view, bool any_sign) {
    return view.memory == Memory::host && view.rows == x.rows && has_valid_values(view, any_sign, classes);
  };
  return is_sound(x, true) && is_sound(targets, true) && (!weighted || is_sound(weights, false));
}

/// Whole batches. The count does not depend on the clock, so that a run repeats bit for bit.
inline std::int64_t rows_in_a_slice(std::int64_t parameters, std::int64_t batch, bool on_gpu) {
  constexpr std::int64_t max_rows = 1 << 16;
  const std::int64_t multiplications = std::int64_t{1} << (on_gpu ? 36 : 30);
  return std::max<std::int64_t>(std::min(multiplications / parameters, max_rows) / batch, 1) * batch;
}

}  // namespace perceptile::python
