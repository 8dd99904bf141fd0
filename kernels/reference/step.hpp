// What a step keeps in its device's memory, so that the host neither waits for it nor bakes it into a graph.
#pragma once

#include <cstdint>

#include "perceptile/view.hpp"
#include "reference/optimizer.hpp"

namespace perceptile::reference {

/// Why a step was skipped: which value was bad.
enum class Fault : std::int32_t { none, input, label, target, weight, gradient, loss };

struct StepState {
  StepConstants<float> constants{};
  float gradient_scale = 1;
  int open = 1;  ///< 0 from a fault until the host has seen it; no update runs meanwhile
  std::int64_t steps = 0;
  std::int64_t latest_steps = 0;  ///< of those, the ones that a fault would skip
  Fault* fault = nullptr;         ///< where the host can read it without waiting

  PERCEPTILE_PORTABLE void stop(Fault cause) {
    if (open != 0) *fault = cause;
    open = 0;
  }

  /// For an engine that counts a step only when it has ended.
  PERCEPTILE_PORTABLE void stop_uncounted(Fault cause) {
    if (open != 0) latest_steps = 0;
    stop(cause);
  }

  void reopen() {
    if (open == 0) steps -= latest_steps;
    latest_steps = 0;
    open = 1;
  }
};

struct StepStart {
  Optimizer optimizer;
  float rate = 0;
  float gradient_scale = 1;
  std::int64_t steps = 1;  ///< more are only counted, for an engine that takes them in one launch

  PERCEPTILE_PORTABLE void apply(StepState& state) const {
    if (state.open == 0) return;
    state.latest_steps = steps;
    state.steps += steps;
    state.constants = step_constants<float>(optimizer, rate, state.steps);
    state.gradient_scale = gradient_scale;
  }
};

/// Shortens a gradient whose norm exceeds `limit`, by the formula of PyTorch's clip_grad_norm_. `squares` is
/// the sum of its squares before scaling.
PERCEPTILE_PORTABLE void clip_step(double squares, float limit, StepState& state) {
  const double norm = std::sqrt(squares) * state.gradient_scale;
  if (!std::isfinite(norm)) state.stop(Fault::gradient);
  if (norm + 1e-6 > limit) state.gradient_scale *= static_cast<float>(limit / (norm + 1e-6));
}

/// A copy between matrices of one shape, in any memory and of any elements. With no `to` it only checks.
struct Transfer {
  ConstMatrixView from{};
  MatrixView to{};
  Fault check = Fault::none;  ///< what the values are, if they are to be checked
  int classes = 0;            ///< of labels
  float scale = 1;

  [[nodiscard]] PERCEPTILE_PORTABLE bool accepts(float value) const {
    if (check == Fault::label) return value >= 0 && value < static_cast<float>(classes);
    constexpr float overflows_fp16 = 65520;
    if (check == Fault::input && to.element == Element::fp16) return std::fabs(value) < overflows_fp16;
    return check == Fault::none || (std::isfinite(value) && (check != Fault::weight || value >= 0));
  }
};

}  // namespace perceptile::reference
