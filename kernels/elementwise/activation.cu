// The activations on their own, for the `step` engine. Memory bandwidth bounds both.
#include "builtin.hpp"
#include "elementwise/map.cuh"
#include "reference/activation.hpp"

namespace perceptile::elementwise {
namespace {

using builtin::view;

struct Activate {
  Activation activation;
  Global<const float> z;
  Global<float> output;

  [[nodiscard]] __device__ Quad<float> fetch(int row, int col) const { return load_ragged(z, row, col); }

  __device__ void finish(int row, int col, Quad<float> quad) const {
    reference::with_constant(activation, [&](auto constant) {
      for (float& value : quad.values) value = reference::activate(constant, value).value;
    });
    store_ragged(output, row, col, quad);
  }
};

struct ScaleBySlope {
  struct Fetched {
    Quad<float> z, gradient;
  };

  Activation activation;
  Global<const float> z;
  Global<const float> gradient;
  Global<float> delta;

  [[nodiscard]] __device__ Fetched fetch(int row, int col) const {
    return {load_ragged(z, row, col), load_ragged(gradient, row, col)};
  }

  __device__ void finish(int row, int col, Fetched in) const {
    reference::with_constant(activation, [&](auto constant) {
      for (int i = 0; i < 4; ++i) in.gradient[i] *= reference::activate(constant, in.z[i]).slope;
    });
    store_ragged(delta, row, col, in.gradient);
  }
};

cudaError_t forward(const perceptile_activation_forward_args& args, void* /*workspace*/,
                    cudaStream_t stream) {
  const auto [rows, inputs, cols, activation, variant] = args.dims;
  const Activate op{Activation{activation}, view(args.z, rows, cols), view(args.output, rows, cols)};
  return map_quads(op, op.z.rows, op.z.cols, stream);
}

cudaError_t backward(const perceptile_activation_backward_args& args, void* /*workspace*/,
                     cudaStream_t stream) {
  const auto [rows, inputs, cols, activation, variant] = args.dims;
  const ScaleBySlope op{Activation{activation}, view(args.z, rows, cols), view(args.gradient, rows, cols),
                        view(args.delta, rows, cols)};
  return map_quads(op, op.z.rows, op.z.cols, stream);
}

}  // namespace
}  // namespace perceptile::elementwise

namespace perceptile::builtin {

const perceptile_kernel activation_forward =
    describe<perceptile_activation_forward_args, elementwise::forward>(
        PERCEPTILE_ACTIVATION_FORWARD, "activation forward", no_workspace, reference::every_activation);
const perceptile_kernel activation_backward =
    describe<perceptile_activation_backward_args, elementwise::backward>(
        PERCEPTILE_ACTIVATION_BACKWARD, "activation backward", no_workspace, reference::every_activation);

}  // namespace perceptile::builtin
