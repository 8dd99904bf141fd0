// Matrices on the GPU that show every write that should not have happened, and every one that did not.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "engine/backend.hpp"
#include "engine/cuda/platform.hpp"
#include "engine/cuda/runtime.hpp"
#include "support/catch.hpp"
#include "support/numeric.hpp"

namespace perceptile::test {

inline gemm::Card require_gpu() {
  if (const std::string reason = cuda::why_unusable(0); !reason.empty()) skip(reason);
  return gemm::Card::current();
}

/// The card on each of the tensor-core paths that it has.
inline std::vector<gemm::Card> require_tensor_cores() {
  std::vector<gemm::Card> cards{require_gpu()};
  if (cards[0].path == gemm::Path::none) skip("this GPU is older than compute capability 8.0");
  if (cards[0].path == gemm::Path::wgmma) cards.emplace_back(cards[0]).path = gemm::Path::mma;
  return cards;
}

enum class Rows : std::uint8_t { aligned, misaligned, dense };

/// It starts as NaN, and so do a band before it, a band after it and the padding of its rows.
template <typename T>
class Guarded {
 public:
  Guarded(const cuda::Stream& stream, int rows, int cols, Rows alignment = Rows::aligned)
      : stream_(stream),
        rows_(rows),
        cols_(cols),
        pitch_(alignment == Rows::aligned ? round_up(cols, 8) + 8
                                          : cols + (alignment == Rows::dense ? 0 : 1)),
        first_(band + (alignment == Rows::misaligned ? 1 : 0)),
        buffer_(first_ + rows * pitch_ + band, stream) {
    poison();
  }

  void poison() {
    check(cudaMemsetAsync(buffer_.data(), 0xff, buffer_.size() * sizeof(T), stream_), "poison");
  }

  /// Returns the values as they are after rounding.
  std::vector<double> set(std::vector<double> values) {
    std::vector<T> all = buffer_.download(stream_);
    for (std::size_t i = 0; i < values.size(); ++i) {
      all[place(i)] = static_cast<T>(static_cast<float>(values[i]));
      values[i] = static_cast<float>(all[place(i)]);
    }
    buffer_.upload(all, stream_);
    return values;
  }

  std::vector<double> randomise(unsigned seed, double scale = 1) {
    return set(random_values<double>(size(), seed, -scale, scale));
  }

  /// Fails the test if anything outside the matrix has changed.
  [[nodiscard]] std::vector<double> get() const {
    std::vector<T> all = buffer_.download(stream_);
    std::vector<double> values(size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = static_cast<float>(all[place(i)]);
      std::memset(static_cast<void*>(&all[place(i)]), 0xff, sizeof(T));
    }
    const auto bytes = std::as_bytes(std::span(all));
    REQUIRE(std::count(bytes.begin(), bytes.end(), std::byte{0xff}) == std::ssize(bytes));
    return values;
  }

  [[nodiscard]] tile::Global<T> view() const { return {buffer_.data() + first_, rows_, cols_, pitch_}; }
  [[nodiscard]] T* data() const { return view().data; }
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(rows_) * cols_; }

 private:
  static constexpr std::int64_t band = 1024;

  [[nodiscard]] std::size_t place(std::size_t i) const { return first_ + i / cols_ * pitch_ + i % cols_; }

  const cuda::Stream& stream_;
  int rows_;
  int cols_;
  std::int64_t pitch_;
  std::int64_t first_;
  cuda::Buffer<T> buffer_;
};

/// The largest of |got - want| / (absolute + relative * |want|). NaN if any is.
inline double budget_used(const std::vector<double>& got, const std::vector<double>& want, double absolute,
                          double relative = 0) {
  std::vector<double> used(got.size());
  for (std::size_t i = 0; i < got.size(); ++i)
    used[i] = (got[i] - want.at(i)) / (absolute + relative * std::abs(want[i]));
  return max_error(used, std::vector<double>(want.size()));
}

/// a * b in double. The strides lead from one index to the next, and from one depth to the next.
struct Strided {
  const std::vector<double>& values;
  int index;
  int depth;
};

inline std::vector<double> product_of(Strided a, Strided b, int rows, int cols, int depth) {
  std::vector<double> sums(static_cast<std::size_t>(rows) * cols);
  for (int row = 0; row < rows; ++row) {
    for (int k = 0; k < depth; ++k) {
      const double left = a.values[row * a.index + k * a.depth];
      for (int col = 0; col < cols; ++col)
        sums[row * cols + col] += left * b.values[col * b.index + k * b.depth];
    }
  }
  return sums;
}

/// For fp32 sums of `depth` products of values up to 1, in any order. One dropped term is some thousand times
/// more.
inline double summing_error(int depth) { return 0x1p-22 * depth; }

}  // namespace perceptile::test
