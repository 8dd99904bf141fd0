#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace perceptile::testbed {

/// What an ELF object file needs from elsewhere that a kernel must not: a launch may enqueue work, ask about
/// the device, do arithmetic and print.
std::vector<std::string> forbidden_imports(std::string_view object);

/// As a person wrote it.
std::string demangled(const std::string& symbol);

}  // namespace perceptile::testbed
