// Turns a kernel's source into a shared object, for a GPU or for the host shim.
#pragma once

#include <optional>

#include "sys/process.hpp"
#include "testbed/build/resources.hpp"
#include "testbed/gpu.hpp"
#include "testbed/rejection.hpp"

namespace perceptile::testbed {

/// The source is at fault.
struct BuildFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// $CUDACXX, or else nvcc in $PATH or in the toolkit's usual folders.
std::optional<std::filesystem::path> find_nvcc();
std::optional<std::filesystem::path> find_cuda_tool(const std::string& name);

struct BuildLimits {
  double seconds = 120;
  std::int64_t memory_bytes = std::int64_t{8} << 30U;
};

/// A source that is in no file.
struct SourceText {
  std::string text;
};
/// The directive that gives the next line this place in messages.
std::string line_marker(const std::filesystem::path& file, int line);

class Builder {
 public:
  /// `source` is a file, or the name of a portable built-in kernel. With no `gpu` it builds for the host.
  /// Throws an Error if the file cannot be read or there is no compiler.
  Builder(const std::string& source, std::optional<Gpu> gpu, BuildLimits limits);
  Builder(const SourceText& source, std::optional<Gpu> gpu, BuildLimits limits);

  /// Holds the build. Workers run in it too.
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_.path(); }
  /// All that the binary depends on: the compiler, its flags, and the source with its headers.
  std::string fingerprint();

  struct Built {
    std::filesystem::path shared_object;
    std::vector<std::string> forbidden_imports;
    std::optional<Resources> resources;
  };
  Built build();
  /// For the host, with AddressSanitizer and race tracking.
  std::filesystem::path build_checked();
  /// The environment of a worker that loads a checked build; nothing if the compiler has no AddressSanitizer.
  std::optional<std::vector<std::string>> checked_environment();

  using Arguments = std::vector<std::string>;
  /// For a source that is not CUDA: compiles it with `flags`, and links it with `support`, which is C.
  std::filesystem::path build_sequential(const Arguments& flags, const std::string& support,
                                         const Arguments& link_flags);

 private:
  void set_up(const std::string& text, const std::filesystem::path& beside);
  /// Returns what the program printed.
  std::string run(const std::filesystem::path& program, std::initializer_list<Arguments> parts) const;
  [[nodiscard]] Arguments preprocessing() const;
  void compile_for_host(const Arguments& flags, const std::string& object);

  TemporaryFolder folder_;
  std::optional<Gpu> gpu_;
  BuildLimits limits_;
  std::filesystem::path compiler_;
};

}  // namespace perceptile::testbed
