#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace perceptile::testbed {

enum class Imports : std::uint8_t {
  /// A launch may only enqueue work, ask about the device, do arithmetic and print.
  of_kernel,
  /// A function may also allocate, copy, synchronise, and use the C library's routines that only compute.
  of_function
};

/// The undefined symbols of an ELF object file that it must not use.
std::vector<std::string> forbidden_imports(std::string_view object, Imports allowed);

}  // namespace perceptile::testbed
