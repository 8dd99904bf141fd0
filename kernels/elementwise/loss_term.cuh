#pragma once

#include "elementwise/row_loss.cuh"
#include "tile/math.cuh"

namespace perceptile::elementwise {

/// Calls `body` with the loss as a function of one class's score and target, for kernels that have those in
/// registers. Only cross-entropy looks at its third argument.
template <typename Body>
__device__ void with_loss_term(const LossSettings& settings, Body body) {
  if (settings.kind == Loss::cross_entropy) {
    return body([](float z, float target, Softmax softmax) {
      return cross_entropy_term(z - softmax.peak - softmax.log_sum, target);
    });
  }
  if (is_robust(settings.kind)) {
    return body([&](float z, float target, Softmax /*softmax*/) {
      return reference::robust_term(settings.kind, settings.huber_delta, z - target);
    });
  }
  reference::with_constant(settings.activation, [&](auto activation) {
    if constexpr (activation == Activation::identity || squashes_outputs(decltype(activation)::value)) {
      body([&](float z, float target, Softmax /*softmax*/) {
        return reference::squared_error_term<tile::FastMath<__half>>(activation, z, target);
      });
    } else {
      __builtin_unreachable();
    }
  });
}

}  // namespace perceptile::elementwise
