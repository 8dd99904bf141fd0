#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace perceptile::testbed {

/// The undefined symbols of an ELF object file that a kernel must not use. A launch may only enqueue work,
/// ask about the device, do arithmetic and print.
std::vector<std::string> forbidden_imports(std::string_view object);

/// The symbol as the source spells it.
std::string demangled(const std::string& symbol);

}  // namespace perceptile::testbed
