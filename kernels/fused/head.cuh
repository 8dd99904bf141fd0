// A first layer with many inputs, at a small batch. One block would take too long to read its weights and to
// write their gradient, so they are spread over blocks of their own, which keep them and their moments in
// registers from step to step. Only the layer's sums and deltas pass through L2.
#pragma once

#include "fused/update.cuh"

namespace perceptile::fused {

template <typename T, int Width, bool Wgmma>
class Head {
 public:
  __device__ Head(const Steps<T>& steps, const Source<T>& x)
      : steps_(steps),
        x_(x),
        plan_(steps.stack.plan),
        part_((static_cast<int>(blockIdx.x) - plan_.blocks) % plan_.head.parts),
        first_unit_((static_cast<int>(blockIdx.x) - plan_.blocks) / plan_.head.parts * 16) {
    const Master& master = steps.masters[0];
    each_parameter([&](Parameter<T>& parameter, int unit, int input) {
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
    const Cores<T> deltas{HeadPlan::deltas(Width), rows};
    const auto* from = reinterpret_cast<const uint4*>(steps_.workspace + plan_.head_part(plan_.head.parts));
#pragma unroll 1
    for (int i = thread(); i < 2 * rows; i += threads)
      in_shared<uint4>(deltas.address + 16 * i) = __ldcg(from + first_unit_ / 8 * rows + i);
    meet();
    if (!open) return;

    Strip<16> sums;
    tile::add_products<Wgmma, 16>(sums, inputs(step).turned().from(tile::warp() / 4 * 64), deltas.turned(),
                                  rows / 16, 16 * 16, true);
    step_all(steps_, constants, parameters_, sums.values);
    if (step + 1 == steps_.count) return;
    if (plan_.head.buffers == 1) {
      meet();
      load_inputs(step + 1);
    }
    forward(step + 1);
  }

  __device__ void store() const {
    for (const Parameter<T>& parameter : parameters_) parameter.store(steps_, 0);
  }

 private:
  static constexpr int threads = training_threads(Width);
  static constexpr int head_inputs = HeadPlan::inputs(Width);
  static constexpr int count = Strip<16>::size;

  __device__ static void meet() {
    tile::publish_operands<Wgmma>();
    __syncthreads();
  }

  /// A thread has the parameters whose gradient it gets: inputs run down the sums, and units across.
  template <typename Body>
  __device__ void each_parameter(Body body) {
#pragma unroll
    for (int i = 0; i < count; ++i)
      body(parameters_[i], Strip<16>::col(i), thread() / 32 * 16 + Strip<16>::row(i));
  }

  [[nodiscard]] __device__ Cores<T> inputs(int step) const {
    return {static_cast<std::uint32_t>(plan_.head.buffer(Width, step & (plan_.head.buffers - 1))),
            plan_.head.rows};
  }

  __device__ void load_inputs(int step) {
    constexpr int in_flight = 2;
    const int rows = plan_.head.rows;
    const int first = step * steps_.rows;
    x_.with_reader(first + steps_.rows, [&](auto eight) {
#pragma unroll 1
      for (int top = 0; top < rows; top += 16 * in_flight) {
        // A warp takes eight rows by four pieces, which suits both memories.
        const int row = thread() % 8 + thread() / 32 % 2 * 8;
        const int col = thread() / 8 % 4 * 8 + thread() / 64 * 32;
        uint4 held[in_flight];
#pragma unroll
        for (int i = 0; i < in_flight; ++i)
          held[i] = eight(first + top + 16 * i + row, part_ * head_inputs + col);
#pragma unroll
        for (int i = 0; i < in_flight; ++i) {
          finite_ &= tile::all_finite<T>(held[i]);
          if (top + 16 * i < rows) in_shared<uint4>(inputs(step).at(top + 16 * i + row, col)) = held[i];
        }
      }
    });
  }

  __device__ void forward(int step) {
    const Cores<T> weights{first_tile, 16};
    each_parameter([&](const Parameter<T>& parameter, int unit, int input) {
      in_shared<T>(weights.at(unit, input & ~7) + 2 * (input & 7)) = static_cast<T>(parameter.value());
    });
    meet();
#pragma unroll 1
    for (int top = tile::warp() / 4 * 64; top < plan_.head.rows; top += threads / 2) {
      const int row = top + tile::row_in_group();
      Strip<16> sums;
      tile::add_products<Wgmma, head_inputs>(sums, inputs(step).from(top), weights, 1, 0,
                                             row < plan_.head.rows);
      if (row >= plan_.head.rows) continue;
      float4* to =
          quad_of(steps_.workspace + plan_.head_part(part_), row / 16 * (Width / 8) + first_unit_ / 8);
      to[0] = quad_of(sums, 0);
      to[32] = quad_of(sums, 1);
    }
  }

  const Steps<T>& steps_;
  const Source<T>& x_;
  const Plan& plan_;
  int part_;
  int first_unit_;
  Parameter<T> parameters_[count];
  bool finite_ = true;
};

}  // namespace perceptile::fused
