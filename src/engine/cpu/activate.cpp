#include "engine/cpu/activate.hpp"

#include "engine/cpu/vector_math.hpp"
#include "reference/activation.hpp"

namespace perceptile::cpu {
namespace {

template <Activation Kind>
void activate_as(InstructionSet set, Index count, const float* z, float* value, float* slope) {
  vectorised(set, [=](auto /*lanes*/) {
#pragma omp simd
    for (Index i = 0; i < count; ++i) {
      const float sum = z[i];
      value[i] = reference::activate<VectorMath>(Kind, sum).value;
      slope[i] = reference::activate<VectorMath>(Kind, sum).slope;
    }
  });
}

}  // namespace

void activate(InstructionSet set, Activation activation, Index count, const float* z, float* value,
              float* slope) {
  reference::with_constant(activation, [&](auto kind) { activate_as<kind()>(set, count, z, value, slope); });
}

void activate(InstructionSet set, Activation activation, Index count, float* z) {
  reference::with_constant(activation, [&](auto kind) {
    vectorised(set, [=](auto /*lanes*/) {
#pragma omp simd
      for (Index i = 0; i < count; ++i) z[i] = reference::activate<VectorMath>(kind, z[i]).value;
    });
  });
}

}  // namespace perceptile::cpu
