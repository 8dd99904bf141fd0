// A step's update. A warp adds up 32 sums of the row blocks' gradients, in a fixed order, and each of its
// lanes takes one parameter through the optimiser. L2's latency bounds few blocks, and its bandwidth many.
#pragma once

#include "fused/rows.cuh"

namespace perceptile::fused {

/// One parameter and its moments, on their way through the optimiser.
template <typename T>
class Parameter {
 public:
  /// The bias is in the column after the weights' last. One that only pads its layer is zero, and is never
  /// stored.
  __device__ void load(const Steps<T>& steps, int layer, int unit, int col, bool is_real) {
    at_ = is_real ? unit * static_cast<int>(steps.stack.layers[layer].weights.pitch) + col : -1;
#pragma unroll
    for (int array = 0; array < 3; ++array)
      state_[array] = is_real && array <= steps.moments ? steps.masters[layer].state[array][at_] : 0;
  }

  template <int Moments>
  __device__ void step(const reference::StepConstants<float>& constants, float gradient) {
    reference::optimizer_step<Moments>(constants, gradient, state_[0], state_[1], state_[2]);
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
  [[nodiscard]] __device__ float value() const { return is_real() ? state_[0] : 0; }

 private:
  int at_ = -1;
  float state_[3] = {};
};

/// Takes each parameter through the optimiser. Its sum is that of the rows' gradients, as the deltas are
/// scaled.
template <typename T, int Count>
__device__ void step_all(const Steps<T>& steps, reference::StepConstants<float> constants,
                         Parameter<T>* parameters, const float (&sums)[Count]) {
  const float scale = 1 / (steps.delta_scale * static_cast<float>(steps.rows));
  reference::with_moments(steps.moments, [&]<int Moments>(std::integral_constant<int, Moments>) {
#pragma unroll
    for (int i = 0; i < Count; ++i) parameters[i].template step<Moments>(constants, scale * sums[i]);
  });
}

/// Lanes 8 apart share a quad of the gradient. Each adds up a quarter of the blocks, and ends with one sum.
__device__ inline float sum_over_blocks(const Plan& plan, const float4* quad) {
  const int member = tile::lane() / 8;
  const int stride = plan.pieces * (piece_floats / 4);
  const int count = (plan.row_blocks + 3 - member) / 4;
  const Quad<float> sums = plan.row_blocks <= 8 ? sum_of<2>(quad + member * stride, 4 * stride, count)
                                                : sum_of<16>(quad + member * stride, 4 * stride, count);
  const auto exchange = [&](int bit, float low, float high) {
    const bool is_high = (member & bit) != 0;
    return (is_high ? high : low) + __shfl_xor_sync(tile::whole_warp, is_high ? low : high, 8 * bit);
  };
  return exchange(1, exchange(2, sums[0], sums[2]), exchange(2, sums[1], sums[3]));
}

/// A warp's part in the update: 32 sums of the gradient.
template <typename T>
class Task {
 public:
  /// It needs nothing from the step, so it can be made while that is under way.
  __device__ Task(const Steps<T>& steps, int number) : steps_(steps), number_(number) {
    const Plan& plan = steps.stack.plan;
    if (!exists()) return;
    while (layer_ < plan.hidden && number / 4 >= plan.layers[layer_ + 1].first) ++layer_;
    const Master& master = steps.masters[layer_];
    const auto piece = static_cast<unsigned>(number / 4 - plan.layers[layer_].first);
    const auto across = static_cast<unsigned>(plan.layers[layer_].across);
    const int owner =
        number % 4 * 8 + tile::lane() % 8;  // the lane that had this sum, as number `lane() / 8`
    const int unit = static_cast<int>(piece / across) * 16 + owner / 4 + tile::lane() / 16 * 8;
    const int summed = static_cast<int>(piece % across) * 8 + owner % 4 * 2 + tile::lane() / 8 % 2;
    const int col = layer_ == 0 ? dealt_column(summed) : summed;
    const bool is_bias = summed == 8 * (static_cast<int>(across) - 1);
    const bool is_weight =
        col < master.inputs && piece % across + 1 < across && (layer_ > 0 || plan.head.parts == 0);
    parameter_.load(steps, layer_, unit, is_bias ? steps.stack.layers[layer_].weights.cols : col,
                    unit < master.units && (is_bias || is_weight));
    if (is_bias && parameter_.is_real()) bias_ = steps.stack.layers[layer_].bias + unit;
  }

  [[nodiscard]] __device__ bool exists() const { return number_ < 4 * steps_.stack.plan.pieces; }

  /// Changes nothing unless the step is `open`.
  __device__ void run(const reference::StepConstants<float>& constants, bool open) {
    const auto* quads = reinterpret_cast<const float4*>(steps_.workspace);
    const float sums[] = {sum_over_blocks(steps_.stack.plan, quads + 8 * number_ + tile::lane() % 8)};
    step_all(steps_, constants, &parameter_, sums);
    if (!open) return;
    parameter_.store(steps_, layer_);
    if (bias_ != nullptr) *bias_ = parameter_.value();
  }

 private:
  const Steps<T>& steps_;
  int number_;
  int layer_ = 0;
  Parameter<T> parameter_;
  float* bias_ = nullptr;
};

/// `await_rows()` ends the step's first phase, and says whether the step is open, which this returns.
template <int Threads, typename T, typename AwaitRows>
__device__ bool update(const Steps<T>& steps, const reference::StepConstants<float>& constants,
                       AwaitRows await_rows) {
  const Plan& plan = steps.stack.plan;
  const int blocks = plan.blocks - plan.first_updater;
  const int block = static_cast<int>(blockIdx.x) - plan.first_updater;
  const int first = block < 0 ? 4 * plan.pieces : tile::warp() * blocks + block;
  bool open = false;
#pragma unroll 1
  for (int number = first; true; number += blocks * (Threads / 32)) {
    Task<T> task(afresh(steps), number);
    if (number == first) open = await_rows();
    if (!task.exists()) return open;
    task.run(constants, open);
  }
}

}  // namespace perceptile::fused
