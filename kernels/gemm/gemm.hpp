// Matrix products with 16-bit operands, fp32 sums and a fused epilogue, on sm_80 and later.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime_api.h>

#include <optional>
#include <span>

#include "gemm/epilogues.hpp"

namespace perceptile::gemm {

/// A flag on the device that switches work off while it is zero. With none, the work is done.
struct Gate {
  const int* flag = nullptr;

  /// Read from L2, since the reader may have started before the flag's writer had left its multiprocessor.
  [[nodiscard]] PERCEPTILE_PORTABLE int value() const {
    return flag == nullptr ? 1 : *static_cast<const volatile int*>(flag);
  }
  [[nodiscard]] PERCEPTILE_PORTABLE bool open() const { return value() != 0; }
};

/// A second term, lower * b, that goes into the same sums. `lower` is [rows, rows] with zeros above its
/// diagonal, where most of it is skipped; `b` is [rows, cols]. The term is summed first, while the
/// launch just before still runs, so that launch must write none of the three.
template <typename T>
struct Correction {
  Global<const T> lower;
  Global<const T> b;
  Gate gate;
};

/// The operands are given as they are stored, in the epilogue's layout.
template <typename Epilogue>
struct Product {
  using T = typename Epilogue::Element;

  Global<const T> a;
  Global<const T> b;
  Epilogue epilogue;
  Correction<T> correction{};
  /// The launch just before this one does not write b, so reading b may start while that one runs.
  bool b_is_settled = false;
  Gate gate{};

  [[nodiscard]] tile::Shape shape() const {
    if (Epilogue::layout == Layout::tn) return {a.cols, b.cols, a.rows};
    return {a.rows, Epilogue::layout == Layout::nt ? b.rows : b.cols, a.cols, epilogue.lower()};
  }
};

struct Options {
  std::optional<Plan> plan{};  ///< one of `candidates`, in place of the cost model's choice
  /// If given, the products run beside the launch just before, which holds this many multiprocessors. Neither
  /// may write what the other uses. The launch after them waits for both.
  std::optional<int> beside{};
};

/// It has one result and reads no matrix, so TMA can store its tiles.
template <typename Epilogue>
concept OnlyStores = std::is_same_v<Epilogue, Store<typename Epilogue::Element, Epilogue::layout>> ||
                     std::is_same_v<Epilogue, Infer<typename Epilogue::Element>>;

template <typename Epilogue>
Work work_of(std::span<const tile::Shape> shapes, bool corrected = false) {
  return {shapes,
          Epilogue::layout,
          Epilogue::widest,
          Epilogue::bytes_per_sum,
          corrected,
          OnlyStores<Epilogue>,
          Epilogue::exit,
          Epilogue::fetched_bytes,
          Epilogue::overlaps};
}

/// Enqueues products that do not depend on each other, as many to a launch as the epilogue's `group` allows.
/// Only the first may have a correction. Any sizes will do. Throws an Error if an operand's rows are not
/// aligned to 16 bytes, or the card has no path.
template <typename Epilogue>
void multiply(const Card& card, cudaStream_t stream, std::span<const Product<Epilogue>> products,
              const Options& options = {});

template <typename Epilogue>
void multiply(const Card& card, cudaStream_t stream, const Product<Epilogue>& product,
              const Options& options = {}) {
  multiply<Epilogue>(card, stream, std::span(&product, 1), options);
}

constexpr tile::Major order_of_a(Layout layout) {
  return layout == Layout::tn ? tile::Major::extent : tile::Major::depth;
}
constexpr tile::Major order_of_b(Layout layout) {
  return layout == Layout::nt ? tile::Major::depth : tile::Major::extent;
}

}  // namespace perceptile::gemm
