// The default translator: from a sequential function to CUDA, by proof and not by trial. See
// docs/internals/compiler.md.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "translate/source.hpp"

namespace perceptile::translate {

/// Defines `cudaError_t NAME_launch(PARAMETERS[, RESULT* result], cudaStream_t stream)`, which only enqueues
/// work. Pointers, arrays of any rank and references all become plain device pointers to their elements.
/// Enumerations become their underlying types. Structures are declared afresh, with the same layout.
struct Translation {
  std::string kernels;   ///< includes, constants, types, and the __device__ and __global__ functions
  std::string launcher;  ///< the host code, which needs `kernels` before it
  std::vector<std::string> notes;  ///< what runs in parallel, and what is checked at launch

  /// One self-contained .cu file.
  [[nodiscard]] std::string text() const { return kernels + "\n" + launcher; }
};

/// Throws a Refusal.
Translation translate(const Source& source);

/// What follows `translate(source).text()` to make it a kernel of the ABI. `operation` is a name of the
/// testbed's, such as "linear-forward". Throws a Refusal unless the function has the parameters of that
/// operation's reference. It is declared deterministic unless `translation` has atomics.
std::string abi_descriptor(const Source& source, std::string_view operation,
                           std::string_view translation = {});

}  // namespace perceptile::translate
