// The optimisers on their own, for the `step` engine, and the mean of weights. Memory bandwidth bounds them:
// 28 bytes a parameter for AdamW.
#include <algorithm>
#include <array>

#include "elementwise/elementwise.hpp"
#include "elementwise/map.cuh"
#include "tile/check.hpp"

namespace perceptile::elementwise {
namespace {

template <int Moments>
struct Optimize {
  struct Fetched {
    Quad<float> gradient, state[3];
  };

  reference::StepConstants<float> step;
  Global<const float> gradient;
  Global<float> state[3];
  const reference::StepState* on_device;

  [[nodiscard]] __device__ Fetched fetch(int row, int col) const {
    Fetched in{.gradient = load_ragged(gradient, row, col), .state = {}};
    for (int array = 0; array <= Moments; ++array) in.state[array] = load_ragged(state[array], row, col);
    return in;
  }

  __device__ void finish(int row, int col, Fetched in) const {
    if (on_device != nullptr && on_device->open == 0) return;
    const reference::StepConstants<float> constants = on_device != nullptr ? on_device->constants : step;
    const float scale = on_device != nullptr ? on_device->gradient_scale : 1;
    for (int i = 0; i < 4; ++i) {
      reference::optimizer_step<Moments>(constants, scale * in.gradient[i], in.state[0][i], in.state[1][i],
                                         in.state[2][i]);
    }
    for (int array = 0; array <= Moments; ++array) store_ragged(state[array], row, col, in.state[array]);
  }
};

struct AddToMean {
  Global<const float> parameters;
  Global<float> means;
  int member;

  [[nodiscard]] __device__ std::array<Quad<float>, 2> fetch(int row, int col) const {
    return {load_ragged(means, row, col), load_ragged(parameters, row, col)};
  }

  __device__ void finish(int row, int col, std::array<Quad<float>, 2> in) const {
    for (int i = 0; i < 4; ++i) in[0][i] = reference::next_mean(in[0][i], in[1][i], member);
    store_ragged(means, row, col, in[0]);
  }
};

/// Maps `count` values in rows that an int can measure. `op_of(first, cols)` gives each row's operation.
template <typename OpOf>
void map_flat(std::int64_t count, cudaStream_t stream, OpOf op_of) {
  constexpr std::int64_t longest_row = 1 << 30;
  for (std::int64_t first = 0; first < count; first += longest_row) {
    const int cols = static_cast<int>(std::min(count - first, longest_row));
    check(map_quads(op_of(first, cols), 1, cols, stream), "start the optimiser");
  }
}

template <int Moments>
void run(const reference::StepConstants<float>& step, const float* gradient, float* parameters,
         float* moments, std::int64_t count, cudaStream_t stream, const reference::StepState* state) {
  map_flat(count, stream, [&](std::int64_t first, int cols) {
    Optimize<Moments> op{step, {gradient + first, 1, cols}, {{parameters + first, 1, cols}}, state};
    for (int moment = 0; moment < Moments; ++moment)
      op.state[moment + 1] = {moments + moment * count + first, 1, cols};
    return op;
  });
}

}  // namespace

void optimize(const reference::StepConstants<float>& step, int moments, const float* gradient,
              float* parameters, float* moment_values, std::int64_t count, cudaStream_t stream,
              const reference::StepState* state) {
  constexpr decltype(&run<0>) by_moments[] = {run<0>, run<1>, run<2>};
  by_moments[moments](step, gradient, parameters, moment_values, count, stream, state);
}

void add_to_mean(const float* parameters, int member, float* means, std::int64_t count, cudaStream_t stream) {
  map_flat(count, stream, [&](std::int64_t first, int cols) {
    return AddToMean{{parameters + first, 1, cols}, {means + first, 1, cols}, member};
  });
}

}  // namespace perceptile::elementwise
