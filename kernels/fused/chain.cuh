// A warpgroup's way forward through a narrow net. The weights are in shared memory, and one layer's sums become
// the next one's left operand without leaving the registers. All hidden layers have the kernel's width, since
// a choice at run time costs a warp as much as ten products' instructions.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "fused/slab.cuh"
#include "gemm/infer.cuh"
#include "tile/cores.cuh"

namespace perceptile::fused {

using tile::Cores;
using tile::Operand;
using tile::Strip;

/// Whether the code that is being compiled has the instructions of a path.
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
template <bool Wgmma>
constexpr bool has_path = true;
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
template <bool Wgmma>
constexpr bool has_path = !Wgmma;
#else
template <bool Wgmma>
constexpr bool has_path = false;
#endif

/// Calls `body` with a plan's width and the card's path as compile-time constants.
template <typename Body>
auto with_kernel_for(const gemm::Card& card, const Plan& plan, Body body) {
  const auto with_path = [&](auto width) {
    return card.path == gemm::Path::wgmma ? body(width, std::true_type{}) : body(width, std::false_type{});
  };
  if (plan.width == 32) return with_path(std::integral_constant<int, 32>{});
  if (plan.width == 64) return with_path(std::integral_constant<int, 64>{});
  return with_path(std::integral_constant<int, max_width>{});
}

__device__ inline int thread() { return static_cast<int>(threadIdx.x); }

template <typename Value>
__device__ Value& in_shared(std::uint32_t address) {
  return *tile::shared_pointer<Value>(address);
}

/// Piece `index` of a matrix that has `Rows` rows. A warp's are eight rows by four, which suits both memories.
template <int Rows>
__device__ int2 place_of_piece(unsigned index) {
  return make_int2(static_cast<int>(index % 8 + index / 32 % (Rows / 8) * 8),
                   static_cast<int>(index / 8 % 4 * 8 + index / (4 * Rows) * 32));
}

/// A slab's columns reach the tensor cores in another order (slab.cuh). This maps either order to the other.
__device__ inline int dealt_column(int col) { return (col & ~30) | (col & 6) << 2 | (col & 24) >> 2; }

/// What the backward pass needs of a hidden layer.
template <typename T>
struct Kept {
  Cores<T> outputs;
  Cores<T> slopes;
};

template <typename T, int Width, bool Wgmma>
class Chain {
 public:
  __device__ explicit Chain(const Stack<T>& stack) : stack_(stack), plan_(stack.plan) {}

  [[nodiscard]] __device__ std::uint32_t address(int offset) const { return base_ + offset; }

  /// Of a layer after the first. The last layer's are a matrix for each 16 units.
  [[nodiscard]] __device__ Cores<T> weights(int layer) const {
    return {address(plan_.weights + 2 * Width * (plan_.inputs + (layer - 1) * Width)), Width};
  }
  [[nodiscard]] __device__ Cores<T> last_weights(int first_unit) const {
    return {weights(plan_.hidden).address + 2 * Width * first_unit, 16};
  }

  /// The block's `Threads` start to copy the biases, and the weights from layer `first` on.
  template <int Threads>
  __device__ void copy_weights(int first) const {
    const auto copy = [](std::uint32_t to, const void* from, bool inside) {
      inside ? tile::copy_piece(to, from) : void(in_shared<uint4>(to) = {});
    };
    constexpr unsigned square = Width * Width / 8;
    const unsigned in_squares = (plan_.hidden - 1) * square;
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < in_squares + plan_.outputs * Width / 8; i += Threads) {
      const bool is_last = i >= in_squares;
      auto [row, col] = is_last ? place_of_piece<16>(i % (2 * Width)) : place_of_piece<Width>(i % square);
      if (is_last) row += static_cast<int>((i - in_squares) / (2 * Width) * 16);
      const int layer = min(static_cast<int>(i / square) + 1, plan_.hidden);
      const Global<T>& from = stack_.layers[layer].weights;
      copy(is_last ? last_weights(row & ~15).at(row % 16, col) : weights(layer).at(row, col), from.at(row, col),
           row < from.rows && col < from.cols);
    }
#pragma unroll 1
    for (unsigned i = threadIdx.x; first == 0 && i < plan_.inputs * Width / 8U; i += Threads) {
      const auto [row, col] = place_of_piece<Width>(i);
      const Global<T>& from = stack_.layers[0].weights;
      const bool inside = row < from.rows && col < from.cols;
      const std::uint32_t to = first_weights().at(row, col & ~31) + col % 32 / 2;
#pragma unroll
      for (int word = 0; word < 4; ++word) {
        auto& target = in_shared<std::uint32_t>(to + word * 16 * Width);
        inside ? __pipeline_memcpy_async(&target, from.at(row, col + 2 * word), 4) : void(target = 0);
      }
    }
#pragma unroll 1
    for (int i = 4 * (Threads - 1 - thread()); i < plan_.hidden * Width + plan_.outputs; i += 4 * Threads) {
      const int layer = min(i / Width, plan_.hidden);
      const int unit = i - layer * Width;
      copy(address(plan_.biases + 4 * i), stack_.layers[layer].bias + unit, unit < stack_.layers[layer].weights.rows);
    }
    tile::commit_copies();
  }

  /// A barrier of the whole block.
  __device__ static void await_weights() {
    tile::await_copies<0>();
    tile::publish_operands<Wgmma>();
    __syncthreads();
  }

  template <int Cols>
  [[nodiscard]] __device__ Strip<Cols> biases(int layer, int first_unit = 0) const {
    const auto* from = tile::shared_pointer<float2>(address(plan_.biases + 4 * (layer * Width + first_unit)));
    Strip<Cols> sums;
#pragma unroll
    for (int i = 0; i < sums.size; i += 4) {
      const float2 bias = from[i + member()];
      sums.values[i] = sums.values[i + 2] = bias.x;
      sums.values[i + 1] = sums.values[i + 3] = bias.y;
    }
    return sums;
  }

  /// Adds the first layer's product for the 16 rows of `x` from `row` on, whose first `slab` has been asked for.
  /// `see(inputs, depth)` gets each slab before that.
  template <typename See>
  __device__ void add_inputs(Strip<Width>& sums, const Inputs<T>& x, int row, Slab slab, See see) const {
#pragma unroll 1
    for (int depth = 0; true;) {
      const auto& [top, bottom] = slab;
      Operand<T, slab_depth> inputs{{{top.x, bottom.x, top.y, bottom.y}, {top.z, bottom.z, top.w, bottom.w}}};
      see(inputs, depth);
      if (depth + slab_depth < plan_.inputs) slab = load_slab(x, row, depth + slab_depth);
      tile::add_product<Wgmma>(sums, inputs, first_weights().from(0, depth));
      if ((depth += slab_depth) == plan_.inputs) return;
    }
  }

  /// From the first layer's sums to the last hidden layer's outputs. In training, `places(layer)` says where to keep them.
  template <bool Trains, typename Places>
  __device__ Operand<T, Width> through_hidden(Strip<Width>& sums, Places places) const {
#pragma unroll 1
    for (int layer = 0; true;) {
      Operand<T, Width> values;
      reference::with_constant(stack_.activation, [&](auto activation) {
        [[maybe_unused]] Operand<T, Width> kept;
#pragma unroll
        for (int i = 0; i < sums.size; i += 2)
          values.word(i) = activate<Trains>(activation, sums.values[i], sums.values[i + 1], kept.word(i));
        if constexpr (Trains && keeps_slopes(decltype(activation)::value)) kept.store(places(layer).slopes);
      });
      if constexpr (Trains) values.store(places(layer).outputs);
      if (++layer == plan_.hidden) return values;
      sums = biases<Width>(layer);
      tile::add_product<Wgmma>(sums, values, weights(layer));
    }
  }

  /// Of 16 units of the last layer.
  [[nodiscard]] __device__ Strip<16> scores(const Operand<T, Width>& values, int first_unit) const {
    Strip<16> sums = biases<16>(plan_.hidden, first_unit);
    tile::add_product<Wgmma>(sums, values, last_weights(first_unit));
    return sums;
  }

 private:
  [[nodiscard]] __device__ Cores<T> first_weights() const { return {address(plan_.weights), Width}; }

  template <bool Trains, typename Constant>
  __device__ static std::uint32_t activate(Constant activation, float low, float high, std::uint32_t& slopes) {
    if constexpr (Constant::value == Activation::relu) {
      return tile::pack_positive<T>(low, high);
    } else if constexpr (Trains) {
      const auto left = reference::activate<tile::FastMath<T>>(activation, low);
      const auto right = reference::activate<tile::FastMath<T>>(activation, high);
      slopes = tile::pack<T>(left.slope, right.slope);
      return tile::pack<T>(left.value, right.value);
    } else {
      return tile::pack<T>(gemm::inferred<T>(activation, low), gemm::inferred<T>(activation, high));
    }
  }

  const Stack<T>& stack_;
  const Plan& plan_;
  std::uint32_t base_ = tile::aligned_shared_memory();
};

}  // namespace perceptile::fused
