// kernels/reference/deform.hpp, vectorised and threaded. It draws the same numbers.
#pragma once

#include <cstdint>
#include <span>

#include "engine/cpu/matrix.hpp"
#include "engine/cpu/team.hpp"
#include "perceptile/dataset.hpp"
#include "perceptile/kernel_abi.h"
#include "perceptile/recipe.hpp"

namespace perceptile::cpu {

/// A split as one epoch presents it: in the recipe's order, on its grid, and deformed as it says.
struct Epoch {
  const Split* split;
  const Recipe* recipe;
  int number;
  bool digits;  ///< class k is the digit k, so 1 and 7 get the narrow angle

  /// The index in the split of the sample at `position`.
  [[nodiscard]] std::uint32_t sample(Index position) const;
};

/// Writes the call's inputs, but not its labels. With `alike`, every image gets the draws of sample 0.
void deform(const perceptile_deform_args& call, bool alike, Team& team);

/// Writes the inputs at positions [first, first + inputs.rows).
void deform(const Epoch& epoch, Index first, View inputs, Team& team);

/// The same into a dense array, [count, grid height, grid width]. With 0 threads, as many as OpenMP offers.
void deform(const Epoch& epoch, Index first, std::span<float> inputs, int threads = 0);

}  // namespace perceptile::cpu
