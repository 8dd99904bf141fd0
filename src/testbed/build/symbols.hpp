// The symbol table of an ELF file.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace perceptile::testbed {

struct Symbol {
  std::string name;
  bool is_defined;
  std::uint64_t address;
};

std::vector<Symbol> symbols_in(std::string_view object);

/// The symbol as the source spells it.
std::string demangled(const std::string& symbol);

}  // namespace perceptile::testbed
