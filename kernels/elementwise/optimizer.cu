// The optimisers on their own, for the `step` engine. Memory bandwidth bounds them: 28 bytes a parameter for
// AdamW.
#include <algorithm>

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

  [[nodiscard]] __device__ Fetched fetch(int row, int col) const {
    Fetched in{.gradient = load_ragged(gradient, row, col), .state = {}};
    for (int array = 0; array <= Moments; ++array) in.state[array] = load_ragged(state[array], row, col);
    return in;
  }

  __device__ void finish(int row, int col, Fetched in) const {
    for (int i = 0; i < 4; ++i) {
      reference::optimizer_step<Moments>(step, in.gradient[i], in.state[0][i], in.state[1][i],
                                         in.state[2][i]);
    }
    for (int array = 0; array <= Moments; ++array) store_ragged(state[array], row, col, in.state[array]);
  }
};

template <int Moments>
void run(const reference::StepConstants<float>& step, const float* gradient, float* parameters,
         float* moments, std::int64_t count, cudaStream_t stream) {
  constexpr std::int64_t longest_row = 1 << 30;
  for (std::int64_t first = 0; first < count; first += longest_row) {
    const int cols = static_cast<int>(std::min(count - first, longest_row));
    Optimize<Moments> op{step, {gradient + first, 1, cols}, {{parameters + first, 1, cols}}};
    for (int moment = 0; moment < Moments; ++moment)
      op.state[moment + 1] = {moments + moment * count + first, 1, cols};
    check(map_quads(op, 1, cols, stream), "start the optimiser");
  }
}

}  // namespace

void optimize(const reference::StepConstants<float>& step, int moments, const float* gradient,
              float* parameters, float* moment_values, std::int64_t count, cudaStream_t stream) {
  constexpr decltype(&run<0>) by_moments[] = {run<0>, run<1>, run<2>};
  by_moments[moments](step, gradient, parameters, moment_values, count, stream);
}

}  // namespace perceptile::elementwise
