#include "testbed/build/imports.hpp"

#include <dlfcn.h>
#include <gnu/lib-names.h>

#include <algorithm>
#include <array>

#include "testbed/build/symbols.hpp"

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
constexpr auto prefixes_of_functions = std::to_array<std::string_view>({
    "cudaMalloc", "cudaFree", "cudaMemcpy", "cudaMemset", "cudaGetSymbol", "cudaDeviceSynchronize", "cudaDeviceReset",
    "cudaSetDevice", "cudaStream", "cudaEvent", "cudaGraph", "str", "memchr", "__ctype_", "__errno_location", "_ZNSt6chrono",
    // The instruments that it is built with.
    "__asan_", "__ubsan_", "__tsan_", "__sanitizer_", "perceptile_take_branch"});
constexpr auto names_of_functions = std::to_array<std::string_view>({
    "malloc", "calloc", "realloc", "aligned_alloc", "posix_memalign", "free", "qsort", "bsearch", "rand", "srand", "time",
    "clock", "atoi", "atof", "sprintf", "tolower", "toupper", "isalnum", "isalpha", "isdigit", "islower", "isupper", "isspace"});
/// Of the standard library, these run work elsewhere, or read files or clocks.
constexpr auto barred_words = std::to_array<std::string_view>({"thread", "future", "fstream", "filebuf", "filesystem", "chrono"});
// clang-format on

bool is_mathematical(const std::string& name) {
  static void* const library = dlopen(LIBM_SO, RTLD_NOW);
  Dl_info owner{};
  return dladdr(dlsym(library, name.c_str()), &owner) != 0 &&
         std::string_view(owner.dli_fname).ends_with(LIBM_SO);
}

bool is_allowed(const std::string& name, Imports allowed) {
  const auto opens_name = [&](std::string_view prefix) { return name.starts_with(prefix); };
  if (allowed == Imports::of_function && (std::ranges::count(names_of_functions, name) > 0 ||
                                          std::ranges::any_of(prefixes_of_functions, opens_name)))
    return true;
  const auto in_name = [&](std::string_view word) { return name.find(word) != std::string::npos; };
  if (name.starts_with("_Z") && !in_name("perceptile4shim") && std::ranges::any_of(barred_words, in_name))
    return false;
  return std::ranges::count(allowed_names, name) > 0 || is_mathematical(name) ||
         std::ranges::any_of(allowed_prefixes, opens_name);
}

}  // namespace

std::vector<std::string> forbidden_imports(std::string_view object, Imports allowed) {
  std::vector<std::string> forbidden;
  for (const Symbol& symbol : symbols_in(object)) {
    if (!symbol.is_defined && !is_allowed(symbol.name, allowed)) forbidden.push_back(demangled(symbol.name));
  }
  return forbidden;
}

}  // namespace perceptile::testbed
