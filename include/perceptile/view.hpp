// Views of matrices that the caller owns, on the host or on a GPU.
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

namespace perceptile {

/// The values are those of `perceptile_element` in perceptile.h.
enum class Element : std::int32_t { fp32, fp16, bf16, fp64, int32, int64 };

/// The values are those of `perceptile_memory` in perceptile.h.
enum class Memory : std::int32_t { host, device };

constexpr int bytes_of(Element element) {
  if (element == Element::fp16 || element == Element::bf16) return 2;
  return element == Element::fp64 || element == Element::int64 ? 8 : 4;
}

constexpr bool is_integer(Element element) { return element == Element::int32 || element == Element::int64; }

/// A matrix that is stored row by row. `Void` is `void` or `const void`.
template <typename Void>
struct BasicMatrixView {
  Void* data = nullptr;
  std::int64_t rows = 0;
  std::int64_t columns = 1;
  std::int64_t stride = columns;  ///< elements from one row to the next
  Element element = Element::fp32;
  Memory memory = Memory::host;

  /// `count` rows from `first` on.
  [[nodiscard]] constexpr BasicMatrixView slice(std::int64_t first, std::int64_t count) const {
    using Byte = std::conditional_t<std::is_const_v<Void>, const char, char>;
    Void* start = data == nullptr ? data : static_cast<Byte*>(data) + first * stride * bytes_of(element);
    return {start, count, columns, stride, element, memory};
  }

  template <std::same_as<const Void> Constant>
  constexpr operator BasicMatrixView<Constant>() const {
    return {data, rows, columns, stride, element, memory};
  }
};

using MatrixView = BasicMatrixView<void>;
using ConstMatrixView = BasicMatrixView<const void>;

template <typename T>
concept KnownElement = std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, std::int32_t> ||
                       std::same_as<T, std::int64_t>;

/// A dense matrix on the host. For another stride or a 16-bit type, fill in the view's fields.
template <typename T>
  requires KnownElement<std::remove_const_t<T>>
constexpr auto on_host(T* data, std::int64_t rows, std::int64_t columns = 1) {
  constexpr Element narrow = std::is_integral_v<T> ? Element::int32 : Element::fp32;
  constexpr Element wide = std::is_integral_v<T> ? Element::int64 : Element::fp64;
  using View = std::conditional_t<std::is_const_v<T>, ConstMatrixView, MatrixView>;
  return View{data, rows, columns, columns, sizeof(T) == 4 ? narrow : wide, Memory::host};
}

/// The same in a GPU's memory.
template <typename T>
constexpr auto on_device(T* data, std::int64_t rows, std::int64_t columns = 1) {
  auto view = on_host(data, rows, columns);
  view.memory = Memory::device;
  return view;
}

}  // namespace perceptile
