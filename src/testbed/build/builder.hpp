// Turns a kernel's source into a shared object, for a GPU or for the host shim.
#pragma once

#include <optional>

#include "sys/process.hpp"
#include "testbed/build/compiler_flags.hpp"
#include "testbed/build/imports.hpp"
#include "testbed/build/resources.hpp"
#include "testbed/gpu.hpp"
#include "testbed/rejection.hpp"
#include "testbed/shim/recipe.hpp"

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
  bool is_beside_gpu = false;  ///< another build will show whether nvcc takes the source
};

/// A source that is in no file.
struct SourceText {
  std::string text;
};

/// A file as its author wrote it, of which only one function is wanted.
struct PublishedFile {
  std::filesystem::path file;
  CompilerFlags flags;
  std::string function{};  ///< the shim gets only what this needs
  std::string harness{};   ///< follows the file
};

class Builder {
 public:
  /// `source` is a file, or the name of a portable built-in kernel. With no `gpu` it builds for the host.
  /// Throws an Error if the file cannot be read or there is no compiler.
  Builder(const std::string& source, std::optional<Gpu> gpu, BuildLimits limits);
  Builder(const SourceText& source, std::optional<Gpu> gpu, BuildLimits limits);
  Builder(const PublishedFile& source, std::optional<Gpu> gpu, BuildLimits limits);

  /// Holds the build. Workers run in it too.
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_.path(); }
  /// All that the binary depends on: the compiler, its flags, and the source with its headers.
  std::string fingerprint();

  /// For the host. A header that is missing is taken for one of CUDA's that the shim lacks.
  std::string preprocessed();
  /// As C, with the standard headers that a snippet may count on.
  std::string preprocessed_as_c();

  /// A probe that the entry point can reach, in a build for the host.
  struct Probe : shim::Probe {
    std::string function;  ///< that holds a launch or is the kernel, with its template's arguments
    std::uint64_t offset;  ///< of its flag
  };
  struct Built {
    std::filesystem::path shared_object;
    std::optional<Resources> resources;
    std::vector<Probe> probes{};
  };
  /// Throws an Error, and no BuildFailure, if the compiler cannot build even an empty source.
  Built build();
  /// What the last build imports beyond `allowed`.
  [[nodiscard]] std::vector<std::string> imports_beyond(Imports allowed) const;
  /// Throws a Rejection if there is any such import that is not among `excused`.
  void require_imports(Imports allowed, std::span<const std::string> excused = {}) const;
  /// The numbers in the source, once it has been preprocessed for the host.
  [[nodiscard]] const std::vector<double>& constants() const { return constants_; }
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
  [[nodiscard]] Arguments search_paths() const;
  [[nodiscard]] Arguments for_nvcc(int capability) const;
  /// The linker's flags that let a harness see a published launcher fail.
  [[nodiscard]] Arguments wraps() const;
  void link_for_gpu() const;
  /// Runs the compiler on the source. If that fails, it first makes sure that the compiler is not at fault.
  std::string compile(std::initializer_list<Arguments> parts) const;
  /// Returns the source's probes.
  std::vector<shim::Probe> compile_for_host(shim::Build build, const std::string& object);

  TemporaryFolder folder_;
  std::optional<Gpu> gpu_;
  BuildLimits limits_;
  std::filesystem::path compiler_;
  CompilerFlags flags_;
  std::optional<std::string> wanted_;  ///< the function, of a published file
  std::vector<double> constants_;
};

}  // namespace perceptile::testbed
