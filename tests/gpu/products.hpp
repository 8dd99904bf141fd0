// Operands for the 16-bit products, and their sums in double precision.
#pragma once

#include "gemm/gemm.hpp"
#include "gpu/guarded.hpp"

namespace perceptile::test {

using gemm::Layout;
using tile::Shape;

template <typename T>
constexpr double half_ulp = std::is_same_v<T, __half> ? 0x1p-11 : 0x1p-8;

template <typename T>
struct Operands {
  Operands(const cuda::Stream& stream, Layout layout, Shape size, double scale = 1)
      : shape(size),
        a(stream, layout == Layout::tn ? shape.depth : shape.rows,
          layout == Layout::tn ? shape.rows : shape.depth),
        b(stream, layout == Layout::nt ? shape.cols : shape.depth,
          layout == Layout::nt ? shape.depth : shape.cols) {
    const std::vector<double> left = a.randomise(1);
    const std::vector<double> right = b.randomise(2, scale);
    sums = product_of(layout == Layout::tn ? Strided{left, 1, shape.rows} : Strided{left, shape.depth, 1},
                      layout == Layout::nt ? Strided{right, shape.depth, 1} : Strided{right, 1, shape.cols},
                      shape.rows, shape.cols, shape.depth);
  }

  Shape shape;
  Guarded<T> a, b;
  std::vector<double> sums;
};

/// Calls `check(card, plan)` for every plan of every path.
template <typename Epilogue, typename Check>
void each_plan(Shape shape, Check check) {
  for (const gemm::Card& card : require_tensor_cores()) {
    for (const gemm::Plan& plan : gemm::candidates(card, gemm::work_of<Epilogue>({&shape, 1}))) {
      CAPTURE(shape.rows, shape.cols, shape.depth, Epilogue::layout, card.path, plan.rows, plan.cols,
              plan.pair, plan.split);
      check(card, plan);
    }
  }
}

}  // namespace perceptile::test
