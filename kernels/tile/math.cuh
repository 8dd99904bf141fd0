// Activations from the special-function unit, for results that are rounded to 16 bits anyway.
#pragma once

#include "tile/shared.cuh"

namespace perceptile::tile {

/// bf16 keeps 8 bits, so tanh.approx, with 11, will do. fp16 keeps 11, and takes two instructions that
/// give 21.
template <Half T>
struct FastMath {
  __device__ static float tanh(float z) {
    if constexpr (std::is_same_v<T, __half>) return 2 * sigmoid(2 * z) - 1;
    asm("tanh.approx.f32 %0, %0;" : "+f"(z));
    return z;
  }

  __device__ static float sigmoid(float z) {
    if constexpr (!std::is_same_v<T, __half>) return 0.5F * tanh(0.5F * z) + 0.5F;
    constexpr float log2_e = 1.44269504F;
    float value = -log2_e * z;
    asm("ex2.approx.ftz.f32 %0, %0;\n\tadd.f32 %0, %0, 1.0;\n\trcp.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
  }
};

}  // namespace perceptile::tile
