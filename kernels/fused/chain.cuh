// A warpgroup's way forward through a narrow net. The weights are in shared memory, and one layer's sums
// become the next one's left operand without leaving the registers. All hidden layers have the kernel's
// width, since a choice at run time costs a warp as much as ten products' instructions.
#pragma once

#include "fused/weights.cuh"
#include "gemm/infer.cuh"
#include "tile/pair.cuh"

namespace perceptile::fused {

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

/// The same object, but as far as the compiler's loop optimisations know, another. They would otherwise work
/// out all that follows from it before the loop, and run out of registers to keep it in.
template <typename Value>
__device__ const Value& afresh(const Value& value) {
  int offset = 0;
  asm volatile("" : "+r"(offset));
  return (&value)[offset];
}

/// What the backward pass needs of a hidden layer.
template <typename T>
struct Kept {
  Cores<T> outputs;
  Cores<T> slopes;
};

template <typename T, int Width, bool Wgmma>
class Chain {
 public:
  __device__ explicit Chain(const Stack<T>& stack) : stack_(stack), plan_(stack.plan), weights_(stack) {}

  [[nodiscard]] __device__ const Weights<T, Width>& weights() const { return weights_; }

  /// Adds the first layer's product for the 16 rows of `x` from `row` on, as far as they lie before `end`.
  /// Their first `slab` has been asked for. `see(inputs, depth)` gets each slab before that.
  template <typename See>
  __device__ void add_inputs(Strip<Width>& sums, const Source<T>& x, int row, int end, Slab slab,
                             See see) const {
#pragma unroll 1
    for (int depth = 0; true;) {
      const auto& [top, bottom] = slab;
      Operand<T, slab_depth> inputs{{{top.x, bottom.x, top.y, bottom.y}, {top.z, bottom.z, top.w, bottom.w}}};
      see(inputs, depth);
      if (depth + slab_depth < plan_.inputs) slab = load_slab(x, row, end, depth + slab_depth);
      tile::add_product<Wgmma>(sums, inputs, weights_.first().from(0, depth));
      depth += slab_depth;
      if (depth == plan_.inputs) return;
    }
  }

  /// From the first layer's sums to the last hidden layer's outputs. In training, `places(layer)` says where
  /// to keep them.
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
      sums = weights_.template biases<Width>(layer);
      tile::add_product<Wgmma>(sums, values, weights_.hidden(layer));
    }
  }

  /// Of 16 units of the last layer.
  [[nodiscard]] __device__ Strip<16> scores(const Operand<T, Width>& values, int first_unit) const {
    Strip<16> sums = weights_.template biases<16>(plan_.hidden, first_unit);
    tile::add_product<Wgmma>(sums, values, weights_.last(first_unit));
    return sums;
  }

 private:
  template <bool Trains, typename Constant>
  __device__ static std::uint32_t activate(Constant activation, float low, float high,
                                           std::uint32_t& slopes) {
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
  Weights<T, Width> weights_;
};

}  // namespace perceptile::fused
