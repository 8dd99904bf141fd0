#include "shim/recipe.hpp"

namespace perceptile::shim {

std::vector<std::string> preprocess_flags(const std::filesystem::path& include_folder, int standard) {
  // As system headers, the shim's headers are left alone by `rewrite`. With expansions tracked, their macros
  // would make parts of the user's lines count as such too.
  return {"-E",
          "-x",
          "c++",
          "-std=c++" + std::to_string(standard),
          "-fconcepts",
          "-ftrack-macro-expansion=0",
          "-U_FORTIFY_SOURCE",
          "-DPERCEPTILE_HOST_SHIM=1",
          "-isystem",
          include_folder.string(),
          "-include",
          "perceptile_shim/prelude.h"};
}

std::vector<std::string> compile_flags(Build build, int standard) {
  // Kernels pun types and narrow in braces freely, and nvcc lets them.
  std::vector<std::string> flags{"-std=c++" + std::to_string(standard),
                                 "-fconcepts",
                                 "-w",
                                 "-Wno-narrowing",
                                 "-fno-strict-aliasing",
                                 "-fwrapv",
                                 "-fno-math-errno",
                                 "-fPIC",
                                 "-fno-semantic-interposition",
                                 "-fno-gnu-unique",
                                 "-fno-threadsafe-statics",
                                 "-fno-stack-protector"};
#ifdef __x86_64__
  if (__builtin_cpu_supports("fma")) flags.emplace_back("-mfma");
#endif
  if (build == Build::plain) {
    flags.insert(flags.end(), {"-O2", "-ffunction-sections", "-fdata-sections"});
  } else {
    flags.insert(flags.end(),
                 {"-O1", "-g1", "-fsanitize=address,alignment", "-fno-sanitize-address-use-after-scope",
                  "--param=asan-instrumentation-with-call-threshold=0", "--param=asan-use-after-return=0"});
  }
  return flags;
}

std::vector<std::string> link_flags(Build build, const std::filesystem::path& runtime,
                                    const std::filesystem::path& exports) {
  std::vector<std::string> flags{runtime.string(), "-shared", "-Wl,-Bsymbolic,--gc-sections,-z,noexecstack"};
  if (build == Build::plain) {
    flags.push_back("-Wl,--version-script=" + exports.string());
    return flags;
  }
  flags.insert(flags.end(), {"-fsanitize=address", "-Wl,--wrap=__asan_init,--wrap=__asan_handle_no_return",
                             "-Wl,--wrap=__asan_register_globals,--wrap=__ubsan_handle_type_mismatch_v1"});
  for (const std::string size : {"1", "2", "4", "8", "16", "N"})
    flags.push_back("-Wl,--wrap=__asan_load" + size + ",--wrap=__asan_store" + size);
  return flags;
}

std::vector<std::string> checked_environment(const std::filesystem::path& libasan) {
  // Wide red zones keep a stray row from landing in the next buffer.
  return {"LD_PRELOAD=" + libasan.string(),
          "ASAN_OPTIONS=detect_leaks=0:detect_odr_violation=0:malloc_context_size=0:redzone=2048:"
          "quarantine_size_mb=16:allocator_may_return_null=1"};
}

}  // namespace perceptile::shim
