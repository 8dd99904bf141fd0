#include "engine/host_matrix.hpp"

#include <fmt/format.h>

#include <span>
#include <type_traits>

#include "engine/abi/half.hpp"
#include "perceptile/error.hpp"
#include "util/finite.hpp"

namespace perceptile {
namespace {

using reference::Fault;

template <std::uint16_t (*Narrow)(float), float (*Widen)(std::uint16_t)>
struct Packed {
  std::uint16_t bits = 0;

  Packed() = default;
  explicit Packed(float value) : bits(Narrow(value)) {}
  explicit operator float() const { return Widen(bits); }
};

/// Calls `body` with a pointer to the view's elements.
template <typename Void>
void with_elements(const BasicMatrixView<Void>& view, auto body) {
  const auto as = [&]<typename T>(T /*kind*/) {
    body(static_cast<std::conditional_t<std::is_const_v<Void>, const T, T>*>(view.data));
  };
  switch (view.element) {
    case Element::fp32:
      return as(float{});
    case Element::fp16:
      return as(Packed<abi::to_fp16, abi::from_fp16>{});
    case Element::bf16:
      return as(Packed<abi::to_bf16, abi::from_bf16>{});
    case Element::fp64:
      return as(double{});
    case Element::int32:
      return as(std::int32_t{});
    case Element::int64:
      return as(std::int64_t{});
  }
}

}  // namespace

std::optional<Cell> first_rejected(const reference::Transfer& transfer) {
  const ConstMatrixView& view = transfer.from;
  const bool quick = view.element == Element::fp32 && transfer.check != Fault::weight;
  const auto finite = [&](std::int64_t first, std::int64_t count) {
    return all_finite({static_cast<const float*>(view.data) + first, static_cast<std::size_t>(count)});
  };
  if (quick && view.stride == view.columns && finite(0, view.rows * view.columns)) return std::nullopt;
  std::optional<Cell> found;
  with_elements(view, [&](const auto* values) {
    for (std::int64_t row = 0; row < view.rows && !found; ++row) {
      if (quick && finite(row * view.stride, view.columns)) continue;
      for (std::int64_t column = 0; column < view.columns && !found; ++column) {
        const auto value = static_cast<float>(values[row * view.stride + column]);
        if (!transfer.accepts(value)) found = Cell{row, column, value};
      }
    }
  });
  return found;
}

void require_accepted(const reference::Transfer& transfer) {
  const std::optional<Cell> cell = first_rejected(transfer);
  if (!cell) return;
  if (transfer.check == Fault::label) {
    throw Error(fmt::format("the label {:.0f} is not one of the net's {} classes (row {})", cell->value,
                            transfer.classes, cell->row));
  }
  if (transfer.check == Fault::weight) {
    throw Error(fmt::format("a row's weight must be finite and at least 0, not {:g} (row {})", cell->value,
                            cell->row));
  }
  const char* what = transfer.check == Fault::input    ? "an input"
                     : transfer.check == Fault::target ? "a target"
                                                       : "a gradient";
  throw Error(fmt::format("{} is not finite in fp32 (row {}, column {})", what, cell->row, cell->column));
}

void convert_on_host(const reference::Transfer& transfer) {
  const ConstMatrixView from = transfer.from;
  const MatrixView to = transfer.to;
  const float scale = transfer.scale;
  with_elements(from, [&](const auto* source) {
    with_elements(to, [&]<typename T>(T* target) {
      for (std::int64_t row = 0; row < from.rows; ++row) {
        std::transform(source + row * from.stride, source + row * from.stride + from.columns,
                       target + row * to.stride,
                       [&](auto value) { return static_cast<T>(scale * static_cast<float>(value)); });
      }
    });
  });
}

}  // namespace perceptile
