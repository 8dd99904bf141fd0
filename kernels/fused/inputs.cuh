// Reads a matrix in pieces of eight values, rounded to 16 bits.
#pragma once

#include "fused/fused.hpp"
#include "tile/quad.cuh"

namespace perceptile::fused {

using tile::Quad;

template <typename T>
__device__ uint4 pack_eight(Quad<float> low, Quad<float> high) {
  const uint2 left = tile::to_bits<T>(low);
  const uint2 right = tile::to_bits<T>(high);
  return {left.x, left.y, right.x, right.y};
}

/// Of a matrix whose rows are whole pieces of 16 bytes. What lies outside it reads as zero.
template <typename T>
__device__ uint4 load_piece(const Global<const T>& matrix, int row, int col) {
  return row < matrix.rows && col < matrix.cols ? *reinterpret_cast<const uint4*>(matrix.at(row, col))
                                                : uint4{};
}

/// Calls `body` with a function of a row and a column that does the same for any inputs. The choice of a path
/// comes first, so that the body's loads are all in flight together.
template <typename T, typename Body>
__device__ void with_reader(const Inputs<T>& x, Body body) {
  const auto singly = [&](const auto& matrix) {
    body([&](int row, int col) {
      Quad<float> halves[2] = {};
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        if (row < matrix.rows && col + i < matrix.cols)
          halves[i / 4][i % 4] = static_cast<float>(*matrix.at(row, col + i));
      }
      return pack_eight<T>(halves[0], halves[1]);
    });
  };
  if (x.wide.data == nullptr) {
    if (!x.rounded.aligned(16) || x.rounded.cols % 8 != 0) return singly(x.rounded);
    return body([&](int row, int col) { return load_piece(x.rounded, row, col); });
  }
  if (!x.wide.aligned(16) || x.wide.cols % 4 != 0) return singly(x.wide);
  body([&](int row, int col) {
    const auto quad = [&](int at) {
      return row < x.wide.rows && at < x.wide.cols ? tile::load_quad(x.wide.at(row, at)) : Quad<float>{};
    };
    return pack_eight<T>(quad(col), quad(col + 4));
  });
}

template <typename T>
__device__ Inputs<T> slice(const Inputs<T>& x, int first_row, int rows) {
  if (x.wide.data != nullptr) return {.wide = x.wide.slice(first_row, rows)};
  return {.rounded = x.rounded.slice(first_row, rows)};
}

/// Asks L2 for the row, if there is one.
template <typename T>
__device__ void prefetch_row(const Inputs<T>& x, std::int64_t row) {
  const auto prefetch = [&]<typename Element>(const Global<Element>& matrix) {
#pragma unroll 1
    for (int col = 0; col < matrix.cols; col += 128 / sizeof(Element))
      tile::prefetch(matrix.at(static_cast<int>(row), col));
  };
  if (row < x.rows()) x.wide.data != nullptr ? prefetch(x.wide) : prefetch(x.rounded);
}

}  // namespace perceptile::fused
