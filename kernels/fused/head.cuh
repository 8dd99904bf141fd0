// A first layer with many inputs, at a small batch. One block would take too long to read its weights and to
// write their gradient, so they are spread over blocks of their own, which keep them and their moments in
// registers from step to step. Only the layer's sums and deltas pass through L2.
#pragma once

#include "fused/update.cuh"

namespace perceptile::fused {

template <typename T, bool Wgmma>
class Head {
 public:
  __device__ explicit Head(const Steps<T>& steps)
      : steps_(steps),
        plan_(steps.stack.plan),
        block_(steps.stack),
        part_((static_cast<int>(blockIdx.x) - plan_.blocks) % plan_.head.parts),
        first_unit_((static_cast<int>(blockIdx.x) - plan_.blocks) / plan_.head.parts * 16) {
    const Master& master = steps.masters[0];
    each_parameter([&](Parameter<T>& parameter, int /*i*/, int unit, int input) {
      unit += first_unit_;
      input += part_ * head_inputs;
      parameter.load(steps, 0, unit, input, unit < master.units && input < master.inputs);
    });
    load_inputs(0);
    forward(0);
  }

  /// While the other blocks take the step's rows through the rest of the net.
  __device__ void run(int step) {
    if (!finite_) steps_.state->stop_uncounted(Fault::input);
    if (plan_.head.buffers > 1 && step + 1 < steps_.count) load_inputs(step + 1);
  }

  /// It goes on to the next step's sums.
  __device__ void update(int step, const reference::StepConstants<float>& constants, bool open) {
    const int rows = plan_.head.rows;
    const Cores<T> deltas{block_.address(HeadPlan::weight_bytes), rows};
    const auto* from = reinterpret_cast<const uint4*>(steps_.workspace + plan_.head_sums(plan_.head.parts));
#pragma unroll 1
    for (int i = thread(); i < 2 * rows; i += threads)
      in_shared<uint4>(deltas.address + 16 * i) = __ldcg(from + first_unit_ / 8 * rows + i);
    block_.end_stage();
    if (!open) return;

    Sums sums;
    tile::add_product<Wgmma>(sums, inputs(step).turned().from(tile::warp() / 4 * 64), deltas.turned(), 16, rows, true);
    each_parameter([&](Parameter<T>& parameter, int i, int /*unit*/, int /*input*/) {
      parameter.step(steps_, constants, sums.values[i]);
    });
    if (step + 1 == steps_.count) return;
    if (plan_.head.buffers == 1) {
      block_.end_stage();
      load_inputs(step + 1);
    }
    forward(step + 1);
  }

  __device__ void store() const {
    for (const Parameter<T>& parameter : parameters_) parameter.store(steps_, 0);
  }

 private:
  static constexpr int count = 16 * head_inputs / threads;

  /// A thread has the parameters whose gradient it gets: inputs run down the sums, and units across.
  template <typename Body>
  __device__ void each_parameter(Body body) {
#pragma unroll
    for (int i = 0; i < count; ++i) body(parameters_[i], i, Sums::col(i), thread() / 32 * 16 + Sums::row(i));
  }

  [[nodiscard]] __device__ Cores<T> inputs(int step) const {
    return {block_.address(plan_.head.input_offset(step & (plan_.head.buffers - 1))), plan_.head.rows};
  }

  __device__ void load_inputs(int step) {
    finite_ = load_rows(slice(steps_.x, step * steps_.rows, steps_.rows), part_ * head_inputs, inputs(step),
                        plan_.head.rows, head_inputs);
  }

  __device__ void forward(int step) {
    const Cores<T> weights{block_.address(0), 16};
    each_parameter([&](const Parameter<T>& parameter, int /*i*/, int unit, int input) {
      in_shared<T>(weights.at(unit, input & ~7) + 2 * (input & 7)) = static_cast<T>(parameter.value());
    });
    block_.end_stage();
    block_.each_patch(plan_.head.rows, 16, 16, [&](const Patch& patch) {
      Sums sums;
      tile::add_product<Wgmma>(sums, inputs(step).from(patch.top), weights, 16, head_inputs, patch.wanted);
      if (!patch.wanted) return;
      float4* to = quad_of(steps_.workspace + plan_.head_sums(part_),
                           patch.row / 16 * (plan_.layers[0].units / 8) + first_unit_ / 8);
      to[0] = quad_of(sums, 0);
      to[32] = quad_of(sums, 4);
    });
  }

  const Steps<T>& steps_;
  const Plan& plan_;
  Block<T, Wgmma> block_;
  int part_;
  int first_unit_;
  Parameter<T> parameters_[count];
  bool finite_ = true;
};

}  // namespace perceptile::fused
