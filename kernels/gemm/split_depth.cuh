// A layer's product with a small batch has too few sums to fill the card with wide tiles, and narrow ones are
// bound by staging their operands. So blocks share out the depth: each part of it leaves its sums in the
// workspace, and a second kernel adds them up in a fixed order.
#pragma once

#include "gemm/fp32_product.cuh"
#include "gemm/in_batches.cuh"

namespace perceptile::gemm::fp32 {

/// How the depth is cut. It follows from the shape alone, as the workspace's size must.
struct Split {
  static constexpr int max_blocks = 132;  ///< Hopper's multiprocessors
  static constexpr int max_parts = 64;

  tile::Shape part;
  int count = 1;

  explicit Split(tile::Shape shape) : part(shape) {
    const auto tiles = std::int64_t{ceil_div(shape.rows, Flat::rows)} * ceil_div(shape.cols, Flat::cols);
    if (is_thin(shape) || 2 * tiles > max_blocks || shape.depth == 0) return;
    const int wanted = std::min(max_blocks / static_cast<int>(tiles), max_parts);
    part.depth = round_up(ceil_div(shape.depth, wanted), Flat::depth);
    count = ceil_div(shape.depth, part.depth);
  }

  [[nodiscard]] std::int64_t workspace_bytes() const {
    return count > 1 ? std::int64_t{sizeof(float)} * count * part.rows * round_up(part.cols, 4) : 0;
  }
};

/// The parts' sums, one matrix after another, with whole quads in each row.
struct Parts {
  Quad<float>* quads;
  int per_row;
  int per_part;

  __device__ void operator()(int row, int col, Quad<float> sums) const {
    tile::store_quad(quads[blockIdx.y * per_part + row * per_row + col / 4].values, sums);
  }
};

template <typename Finish>
__global__ void __launch_bounds__(threads) add_parts(const Parts parts, int count, const Finish finish) {
  const int quad = static_cast<int>(blockIdx.x * threads + threadIdx.x);
  tile::await_earlier_kernels();
  if (quad >= parts.per_part) return;
  Quad<float> sums{};
  in_batches<8, 1>(
      0, count, [&](int part) { return tile::load_quad(parts.quads[part * parts.per_part + quad].values); },
      [&](Quad<float> part) { sums += part; });
  finish(quad / parts.per_row, quad % parts.per_row * 4, sums);
}

/// As `multiply`, but in parts where that is faster. `a` is the batch.
template <Major OrderB, typename Finish>
[[nodiscard]] cudaError_t multiply_batch(const Global<const float>& a, const Global<const float>& b,
                                         tile::Shape shape, const Finish& finish, void* workspace,
                                         cudaStream_t stream) {
  Costs costs;
  if (const cudaError_t error = costs.ask_device()) return error;
  const Split split(shape);
  if (split.count == 1 || costs.in_parts(split.part, split.count) >= costs.least(shape))
    return multiply<Major::depth, OrderB>(a, b, shape, finish, stream);
  if (workspace == nullptr) return cudaErrorInvalidValue;
  const int per_row = ceil_div(shape.cols, 4);
  const Parts parts{static_cast<Quad<float>*>(workspace), per_row, shape.rows * per_row};
  if (const cudaError_t error =
          launch<Major::depth, OrderB, Flat>(a, b, split.part, parts, stream, split.count))
    return error;
  return tile::launch(add_parts<Finish>, {dim3(ceil_div(parts.per_part, threads)), threads}, stream, parts,
                      split.count, finish);
}

}  // namespace perceptile::gemm::fp32
