#include "testbed/build/symbols.hpp"

#include <cxxabi.h>
#include <elf.h>

#include <cstring>
#include <memory>

#include "perceptile/error.hpp"

namespace perceptile::testbed {
namespace {

template <typename Record>
Record record_at(std::string_view object, std::size_t offset) {
  Record record{};
  if (offset + sizeof record > object.size()) throw Error("the compiler's object file is cut short");
  std::memcpy(&record, &object[offset], sizeof record);
  return record;
}

}  // namespace

std::vector<Symbol> symbols_in(std::string_view object) {
  if (!object.starts_with(ELFMAG)) throw Error("the compiler's object file is not ELF");
  const auto header = record_at<Elf64_Ehdr>(object, 0);
  const auto section = [&](std::size_t index) {
    return record_at<Elf64_Shdr>(object, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  std::vector<Symbol> symbols;
  // With very many sections, the first holds their number.
  const std::size_t sections = header.e_shnum != 0 ? header.e_shnum : section(0).sh_size;
  for (std::size_t index = 0; index < sections; ++index) {
    const Elf64_Shdr table = section(index);
    for (std::size_t at = 0; table.sh_type == SHT_SYMTAB && at < table.sh_size; at += sizeof(Elf64_Sym)) {
      const auto symbol = record_at<Elf64_Sym>(object, table.sh_offset + at);
      if (symbol.st_name == 0) continue;
      const std::string_view rest = object.substr(section(table.sh_link).sh_offset + symbol.st_name);
      symbols.push_back(
          {std::string(rest.substr(0, rest.find('\0'))), symbol.st_shndx != SHN_UNDEF, symbol.st_value});
    }
  }
  return symbols;
}

std::string demangled(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return text != nullptr ? text.get() : symbol;
}

}  // namespace perceptile::testbed
