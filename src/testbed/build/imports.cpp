#include "testbed/build/imports.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <elf.h>
#include <gnu/lib-names.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "perceptile/error.hpp"

namespace perceptile::testbed {
namespace {

// clang-format off
constexpr auto allowed_prefixes = std::to_array<std::string_view>({
    // What nvcc and the shim make of a kernel and its launch.
    "__cudaRegisterFatBinary", "__cudaUnregisterFatBinary", "__cudaRegisterFunction", "__cudaRegisterVar",
    "__cudaInitModule", "__cudaPushCallConfiguration", "__cudaPopCallConfiguration", "__cudaLaunchKernel",
    "__cudaGetKernel", "perceptile_shim_", "_ZN10perceptile4shim", "_ZNK10perceptile4shim", "_ZTHN10perceptile4shim",
    // Work for the stream.
    "cudaLaunchKernel", "cudaLaunchCooperativeKernel", "cudaMemsetAsync", "cudaMemset2DAsync", "cudaMemcpyAsync",
    "cudaMemcpy2DAsync",
    // Questions. Tensor maps are encoded by a function of the driver.
    "cudaGetLastError", "cudaPeekAtLastError", "cudaGetError", "cudaGetDevice", "cudaDeviceGetAttribute",
    "cudaFuncGetAttributes", "cudaFuncSetAttribute", "cudaFuncSetCacheConfig", "cudaOccupancy", "cudaGetDriverEntryPoint",
    // The language's own support, and standard exceptions.
    "__cxa_", "__gxx_personality", "_Unwind_", "__stack_chk_", "__dso_handle", "__tls_get_addr", "_GLOBAL_OFFSET_TABLE_",
    "__libc_single_threaded", "__assert_fail", "_ZTI", "_ZTV", "_ZNSt", "_ZNKSt", "_ZNSo", "_ZSt", "_Znw", "_Zna", "_Zdl", "_Zda",
    "__popcount", "__div", "__udiv", "__mod", "__umod", "__trunc", "__extend", "__aarch64_"});
constexpr auto allowed_names = std::to_array<std::string_view>({
    "memcpy", "memmove", "memset", "memcmp", "strlen", "strcmp", "abs", "labs", "llabs", "atexit", "exit", "abort",
    "printf", "fprintf", "snprintf", "puts", "fputs", "putchar", "fputc", "putc", "fwrite", "fflush", "stdout", "stderr",
    "__printf_chk", "__fprintf_chk", "__snprintf_chk", "__memcpy_chk", "__memset_chk",
    "pthread_once", "__once_proxy", "pthread_mutex_lock", "pthread_mutex_unlock"});
/// Of the standard library, these run work elsewhere, or read files or clocks.
constexpr auto barred_words = std::to_array<std::string_view>({"thread", "future", "fstream", "filebuf", "filesystem", "chrono"});
// clang-format on

bool is_mathematical(const std::string& name) {
  static void* const library = dlopen(LIBM_SO, RTLD_NOW);
  Dl_info owner{};
  return dladdr(dlsym(library, name.c_str()), &owner) != 0 &&
         std::string_view(owner.dli_fname).ends_with(LIBM_SO);
}

bool is_allowed(const std::string& name) {
  const auto in_name = [&](std::string_view word) { return name.find(word) != std::string::npos; };
  if (name.starts_with("_Z") && !in_name("perceptile4shim") && std::ranges::any_of(barred_words, in_name))
    return false;
  return std::ranges::count(allowed_names, name) > 0 || is_mathematical(name) ||
         std::ranges::any_of(allowed_prefixes,
                             [&](std::string_view prefix) { return name.starts_with(prefix); });
}

template <typename Record>
Record record_at(std::string_view object, std::size_t offset) {
  Record record{};
  if (offset + sizeof record > object.size()) throw Error("the compiler's object file is cut short");
  std::memcpy(&record, &object[offset], sizeof record);
  return record;
}

}  // namespace

std::vector<std::string> forbidden_imports(std::string_view object) {
  if (!object.starts_with(ELFMAG)) throw Error("the compiler's object file is not ELF");
  const auto header = record_at<Elf64_Ehdr>(object, 0);
  const auto section = [&](std::size_t index) {
    return record_at<Elf64_Shdr>(object, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  std::vector<std::string> forbidden;
  // With very many sections, the first holds their number.
  const std::size_t sections = header.e_shnum != 0 ? header.e_shnum : section(0).sh_size;
  for (std::size_t index = 0; index < sections; ++index) {
    const Elf64_Shdr table = section(index);
    for (std::size_t at = 0; table.sh_type == SHT_SYMTAB && at < table.sh_size; at += sizeof(Elf64_Sym)) {
      const auto symbol = record_at<Elf64_Sym>(object, table.sh_offset + at);
      if (symbol.st_shndx != SHN_UNDEF || symbol.st_name == 0) continue;
      const std::string_view rest = object.substr(section(table.sh_link).sh_offset + symbol.st_name);
      const std::string name(rest.substr(0, rest.find('\0')));
      if (!is_allowed(name)) forbidden.push_back(demangled(name));
    }
  }
  return forbidden;
}

std::string demangled(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return text != nullptr ? text.get() : symbol;
}

}  // namespace perceptile::testbed
