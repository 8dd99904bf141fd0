// How to turn a .cu file into a shared object for the host. Nothing here runs a program:
//
//   g++ PREPROCESS_FLAGS file.cu -o file.ii
//   rewrite(file.ii) -> rewritten.ii
//   g++ COMPILE_FLAGS -c rewritten.ii -o file.o
//   g++ file.o LINK_FLAGS -o file.so
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace perceptile::shim {

enum class Build { plain, checked };

/// A place in the source where a plain build notes that it has been.
struct Probe {
  enum class Kind : std::uint8_t { branch, launch, kernel };

  Kind kind;
  std::string file;
  int line;
};

struct Rewritten {
  std::string text;
  std::string unsupported;          ///< if not empty, "file:line: uses ...": the file needs a GPU
  std::string lacking_header;       ///< in the same form; it needs one if it uses that header
  std::vector<Probe> probes{};      ///< by the number that `reach` in launch.h is given
  std::vector<double> constants{};  ///< the numbers in the source, each once and without its sign
};

/// The same for both builds. `standard` is that of C++, from 17.
std::vector<std::string> preprocess_flags(const std::filesystem::path& include_folder, int standard = 20);

/// Replaces CUDA's own syntax by C++. Every line keeps its number.
Rewritten rewrite(std::string_view preprocessed, Build build);

/// For this machine's processor.
std::vector<std::string> compile_flags(Build build, int standard = 20);

/// `exports` is the linker's version script, exports.map.
std::vector<std::string> link_flags(Build build, const std::filesystem::path& runtime,
                                    const std::filesystem::path& exports);

/// NAME=value, for a process that loads a checked object and was not built with AddressSanitizer.
std::vector<std::string> checked_environment(const std::filesystem::path& libasan);

}  // namespace perceptile::shim
