// The default translator: from a sequential function to CUDA, by proof and not by trial. See
// docs/internals/compiler.md.
#pragma once

#include <cstdint>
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

  bool needs_scratch = false;

  /// One self-contained .cu file.
  [[nodiscard]] std::string text() const { return kernels + "\n" + launcher; }
};

enum class Style : std::uint8_t {
  tuned,
  /// A textbook kernel, for a language model to learn from: a thread for each iteration, and no checks at
  /// launch.
  plain
};

/// Throws a Refusal.
Translation translate(const Source& source, Style style = Style::tuned);

/// Makes the translation a kernel of the ABI. `operation` is a name of the testbed's, such as
/// "linear-forward". Throws a Refusal unless the function has the parameters of that operation's reference.
/// It is declared deterministic unless it has atomics.
void add_abi_descriptor(Translation& translation, const Source& source, std::string_view operation);

}  // namespace perceptile::translate
