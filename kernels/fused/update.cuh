// A step's update. A warp adds up 32 sums of the row blocks' gradients, in a fixed order, and each of its
// lanes takes one parameter through the optimiser. L2's latency bounds few blocks, and its bandwidth many.
#pragma once

#include "fused/rows.cuh"

namespace perceptile::fused {

/// One parameter and its moments, on their way through the optimiser.
template <typename T>
class Parameter {
 public:
  /// The bias is in the column after the weights' last. One that only pads its layer stays zero.
  __device__ void load(const Steps<T>& steps, int layer, int unit, int col, bool is_real) {
    at_ = is_real ? unit * static_cast<int>(steps.stack.layers[layer].weights.pitch) + col : -1;
#pragma unroll
    for (int array = 0; array < 3; ++array)
      state_[array] = is_real && array <= steps.moments ? steps.masters[layer].state[array][at_] : 0;
  }

  /// `sum` is that of the rows' gradients, as the deltas are scaled.
  __device__ void step(const Steps<T>& steps, const reference::StepConstants<float>& constants, float sum) {
    const float gradient = sum * (1 / (steps.delta_scale * static_cast<float>(steps.rows)));
    if (!is_real()) return;
    reference::with_moments(steps.moments, [&]<int Moments>(std::integral_constant<int, Moments>) {
      reference::optimizer_step<Moments>(constants, gradient, state_[0], state_[1], state_[2]);
    });
  }

  __device__ void store(const Steps<T>& steps, int layer) const {
    if (!is_real()) return;
    steps.stack.layers[layer].weights.data[at_] = static_cast<T>(value());
#pragma unroll
    for (int array = 0; array < 3; ++array) {
      if (array <= steps.moments) steps.masters[layer].state[array][at_] = state_[array];
    }
  }

  [[nodiscard]] __device__ bool is_real() const { return at_ >= 0; }
  [[nodiscard]] __device__ float value() const { return state_[0]; }

 private:
  int at_ = -1;
  float state_[3] = {};
};

/// Lanes 8 apart share a quad of the gradient. Each adds up a quarter of the blocks, and ends with one sum.
__device__ inline float sum_over_blocks(const Plan& plan, const float4* quad) {
  const int member = tile::lane() / 8;
  const std::int64_t stride = plan.pieces * (piece_floats / 4);
  constexpr int in_flight = 8;
  Quad<float> sums{};
#pragma unroll 1
  for (int first = member; first < plan.row_blocks; first += 4 * in_flight) {
    float4 held[in_flight];
#pragma unroll
    for (int i = 0; i < in_flight; ++i)
      held[i] = first + 4 * i < plan.row_blocks ? __ldcg(quad + (first + 4 * i) * stride) : float4{};
    for (const float4& added : held) sums += tile::from_bits<float>(added);
  }
  const auto exchange = [&](int bit, float low, float high) {
    const bool is_high = (member & bit) != 0;
    return (is_high ? high : low) + __shfl_xor_sync(tile::whole_warp, is_high ? low : high, 8 * bit);
  };
  return exchange(1, exchange(2, sums[0], sums[2]), exchange(2, sums[1], sums[3]));
}

/// Changes nothing unless the step is `open`.
template <typename T>
__device__ void update(const Steps<T>& steps, const reference::StepConstants<float>& constants, bool open) {
  const Plan& plan = steps.stack.plan;
#pragma unroll 1
  for (int task = tile::warp() * plan.blocks + static_cast<int>(blockIdx.x); task < 4 * plan.pieces;
       task += plan.blocks * (threads / 32)) {
    int index = 0;
    while (index + 1 < plan.count && task / 4 >= plan.layers[index + 1].first_piece) ++index;
    const LayerPlan& layer = plan.layers[index];
    const Master& master = steps.masters[index];
    const auto piece = static_cast<unsigned>(task / 4 - layer.first_piece);
    const int owner = task % 4 * 8 + tile::lane() % 8;  // the lane that had this sum, as number `lane() / 8`
    const int unit = static_cast<int>(piece / layer.pieces_across()) * 16 + owner / 4 + tile::lane() / 16 * 8;
    const int col = static_cast<int>(piece % layer.pieces_across()) * 8 + owner % 4 * 2 + tile::lane() / 8 % 2;
    const bool is_bias = col == layer.inputs;

    Parameter<T> parameter;
    parameter.load(steps, index, unit, is_bias ? steps.stack.layers[index].weights.cols : col,
                   unit < master.units && (is_bias || col < min(master.inputs, layer.inputs)));
    const float sum = sum_over_blocks(plan, reinterpret_cast<const float4*>(steps.workspace) + 8 * task + tile::lane() % 8);
    if (!open) return;
    parameter.step(steps, constants, sum);
    parameter.store(steps, index);
    if (is_bias && parameter.is_real()) steps.stack.layers[index].bias[unit] = parameter.value();
  }
}

}  // namespace perceptile::fused
