// Reads a layer's inputs in pieces of eight values, rounded to 16 bits.
#pragma once

#include "fused/fused.hpp"
#include "tile/prefetch.cuh"
#include "tile/quad.cuh"
#include "tile/warp.cuh"

namespace perceptile::fused {

using tile::Quad;

/// `Inputs`, with all that the host can work out for a kernel.
template <typename T>
struct Source {
  enum class Way : std::uint8_t { whole_pieces, whole_quads, rounded_singly, wide_singly };

  explicit Source(const Inputs<T>& x) {
    const auto take = [&]<typename Element>(const Global<Element>& matrix, Way aligned, Way otherwise) {
      data = reinterpret_cast<const char*>(matrix.data);
      pitch = matrix.pitch * sizeof(Element);
      rows = matrix.rows;
      cols = matrix.cols;
      row_bytes = cols * sizeof(Element);
      way = matrix.aligned(16) && row_bytes % 16 == 0 ? aligned : otherwise;
    };
    x.wide.data != nullptr ? take(x.wide, Way::whole_quads, Way::wide_singly)
                           : take(x.rounded, Way::whole_pieces, Way::rounded_singly);
  }

  /// Calls `body` with a function that gives the piece at a row and a column. What lies past the last column,
  /// or from row `end` on, reads as zero. The choice of a way comes first, so that the body's loads are all
  /// in flight together.
  template <typename Body>
  __device__ void with_reader(int end, Body body) const {
    const auto packed = [](Quad<float> low, Quad<float> high) {
      const uint2 left = tile::to_bits<T>(low);
      const uint2 right = tile::to_bits<T>(high);
      return uint4{left.x, left.y, right.x, right.y};
    };
    const auto singly = [&]<typename Element>(Element /*kind*/) {
      body([&](int row, int col) {
        const Element* first = at<Element>(row, col);
        const int count = row < end ? cols - col : 0;
        Quad<float> halves[2];
#pragma unroll
        for (int i = 0; i < 8; ++i)
          halves[i / 4][i % 4] = static_cast<float>(i < count ? first[i] : Element{});
        return packed(halves[0], halves[1]);
      });
    };
    if (way == Way::whole_pieces) {
      return body([&](int row, int col) {
        return row < end && col < cols ? *reinterpret_cast<const uint4*>(at<T>(row, col)) : uint4{};
      });
    }
    if (way != Way::whole_quads) return way == Way::wide_singly ? singly(float{}) : singly(T{});
    body([&](int row, int col) {
      const float* first = at<float>(row, col);
      const int count = row < end ? cols - col : 0;
      return packed(count > 0 ? tile::load_quad(first) : Quad<float>{},
                    count > 4 ? tile::load_quad(first + 4) : Quad<float>{});
    });
  }

  /// A warp asks L2 for the first 256 bytes of 16 rows.
  __device__ void prefetch(unsigned first_row) const {
    const unsigned row = first_row + tile::lane() % 16;
    const int offset = tile::lane() / 16 * 128;
    if (row < static_cast<unsigned>(rows) && offset < row_bytes) tile::prefetch(data + row * pitch + offset);
  }

  template <typename Element>
  [[nodiscard]] __device__ const Element* at(int row, int col) const {
    return reinterpret_cast<const Element*>(data + row * pitch) + col;
  }

  const char* data = nullptr;
  std::int64_t pitch = 0;  ///< in bytes
  int rows = 0;
  int cols = 0;
  int row_bytes = 0;
  Way way = Way::whole_pieces;
};

}  // namespace perceptile::fused
