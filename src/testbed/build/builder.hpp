// Turns a kernel's source into a shared object, for a GPU or for the host shim.
#pragma once

#include <optional>

#include "testbed/gpu.hpp"
#include "testbed/process.hpp"

namespace perceptile::testbed {

/// The source is at fault.
struct BuildFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};
/// The source may be right, but the host shim cannot run it.
struct NeedsGpu : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// $CUDACXX, or else nvcc in $PATH or in the toolkit's usual folders.
std::optional<std::filesystem::path> find_nvcc();
std::optional<std::filesystem::path> find_cuda_tool(const std::string& name);

struct BuildLimits {
  double seconds = 120;
  std::int64_t memory_bytes = std::int64_t{8} << 30U;
};

class Builder {
 public:
  /// `source` is a file, or the name of a portable built-in kernel. With no `gpu` it builds for the host.
  /// Throws an Error if the file cannot be read or there is no compiler.
  Builder(const std::string& source, std::optional<Gpu> gpu, BuildLimits limits);

  /// Also the folder for a worker to run in.
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_.path(); }
  /// All that the binary depends on: the compiler, its flags, and the source with its headers.
  std::string fingerprint();

  struct Built {
    std::filesystem::path shared_object;
    std::vector<std::string> forbidden_imports;
  };
  Built build();
  /// For the host, with AddressSanitizer and race tracking. It follows `build`.
  std::filesystem::path build_checked();
  /// For a worker that loads that one; nothing if the compiler has no AddressSanitizer.
  std::optional<std::vector<std::string>> checked_environment();

 private:
  using Arguments = std::vector<std::string>;

  /// Returns what it printed.
  std::string run(const std::filesystem::path& program, std::initializer_list<Arguments> parts) const;
  [[nodiscard]] Arguments preprocessing() const;
  void compile_for_host();

  TemporaryFolder folder_;
  std::optional<Gpu> gpu_;
  BuildLimits limits_;
  std::filesystem::path compiler_;
};

}  // namespace perceptile::testbed
