#include "engine/cpu/loss.hpp"

#include <cmath>

#include "engine/cpu/vector_math.hpp"
#include "reference/loss.hpp"

namespace perceptile::cpu {
namespace {

/// A row's loss is summed in double, since many like terms would each be rounded the same way.
float squared_error(auto activation, int classes, const float* z, auto target, float* delta) {
  double total = 0;
#pragma omp simd reduction(+ : total)
  for (int k = 0; k < classes; ++k) {
    total += reference::squared_error_term<VectorMath>(activation, z[k], target(k)).loss;
    delta[k] = reference::squared_error_term<VectorMath>(activation, z[k], target(k)).delta;
  }
  return static_cast<float>(total);
}

/// It keeps the softmax's exponentials in `delta`, and so takes only one for each class.
float cross_entropy(int classes, const float* z, auto target, float* delta) {
  float peak = z[0];
#pragma omp simd reduction(max : peak)
  for (int k = 0; k < classes; ++k) peak = z[k] > peak ? z[k] : peak;
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int k = 0; k < classes; ++k) sum += delta[k] = VectorMath::exp(z[k] - peak);
  const float log_sum = std::log(sum);
  const float inverse = 1 / sum;
  double total = 0;
#pragma omp simd reduction(+ : total)
  for (int k = 0; k < classes; ++k) {
    total -= target(k) * (z[k] - peak - log_sum);
    delta[k] = delta[k] * inverse - target(k);
  }
  return static_cast<float>(total);
}

}  // namespace

void loss(InstructionSet set, const Network& net, float smoothing, View scores, reference::Targets targets,
          float* losses, View deltas) {
  const int classes = net.classes();
  const float on = reference::label_target(net.loss, reference::smoothed_label(true, smoothing, classes));
  const float off = reference::label_target(net.loss, reference::smoothed_label(false, smoothing, classes));
  const auto for_rows = [&](auto row_loss) {
    vectorised(set, [&](auto /*lanes*/) {
      for (Index row = 0; row < scores.rows; ++row) {
        const auto toward = [&](auto target) {
          return row_loss(classes, scores.row(row), target, deltas.row(row));
        };
        const reference::RowTarget wanted = targets[row];
        losses[row] = targets.are_labels()
                          ? toward([on, off, label = wanted.label](int k) { return k == label ? on : off; })
                          : toward([values = wanted.values](int k) { return values[k]; });
      }
    });
  };
  if (net.loss == Loss::cross_entropy) return for_rows([](auto... row) { return cross_entropy(row...); });
  reference::with_constant(net.output_activation(), [&](auto activation) {
    if constexpr (activation == Activation::identity || squashes_outputs(activation))
      for_rows([=](auto... row) { return squared_error(activation, row...); });
  });
}

Index count_errors(InstructionSet set, View scores, const std::int32_t* labels) {
  const auto classes = static_cast<int>(scores.columns);
  Index errors = 0;
  vectorised(set, [&](auto /*lanes*/) {
    for (Index row = 0; row < scores.rows; ++row) {
      const float* z = scores.row(row);
      const int label = labels[row];
      const float score = z[label];
      int better = 0;
      for (int k = 0; k < classes; ++k) better += (k < label ? z[k] >= score : z[k] > score) ? 1 : 0;
      errors += better > 0 ? 1 : 0;
    }
  });
  return errors;
}

}  // namespace perceptile::cpu
