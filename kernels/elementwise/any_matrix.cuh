// Quads of a matrix whose element type is known only at run time.
#pragma once

#include "perceptile/view.hpp"
#include "tile/quad.cuh"

namespace perceptile::elementwise {

template <typename T, typename Void>
__device__ tile::Global<T> typed(const BasicMatrixView<Void>& view) {
  return {static_cast<T*>(view.data), static_cast<int>(view.rows), static_cast<int>(view.columns),
          view.stride};
}

/// Calls `body` with a value of the element's type.
template <typename Body>
__device__ void with_element(Element element, Body body) {
  if (element == Element::fp32) return body(float{});
  if (element == Element::bf16) return body(__nv_bfloat16{});
  if (element == Element::fp16) return body(__half{});
  if (element == Element::fp64) return body(double{});
  element == Element::int32 ? body(std::int32_t{}) : body(std::int64_t{});
}

/// The types that `tile::Quad` can move in one instruction.
template <typename T>
constexpr bool has_quads = sizeof(T) <= 4 && !std::is_integral_v<T>;

/// As `tile::load_ragged`.
__device__ inline tile::Quad<float> load_any(const ConstMatrixView& view, int row, int col) {
  tile::Quad<float> quad{};
  with_element(view.element, [&]<typename T>(T /*kind*/) {
    const auto matrix = typed<const T>(view);
    if constexpr (has_quads<T>) {
      quad = tile::load_ragged(matrix, row, col);
    } else {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (col + i < matrix.cols) quad[i] = static_cast<float>(*matrix.at(row, col + i));
      }
    }
  });
  return quad;
}

/// As `tile::store_ragged`.
__device__ inline void store_any(const MatrixView& view, int row, int col, tile::Quad<float> quad) {
  with_element(view.element, [&]<typename T>(T /*kind*/) {
    const auto matrix = typed<T>(view);
    if constexpr (has_quads<T>) {
      tile::store_ragged(matrix, row, col, quad);
    } else {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (col + i < matrix.cols) *matrix.at(row, col + i) = static_cast<T>(quad[i]);
      }
    }
  });
}

}  // namespace perceptile::elementwise
