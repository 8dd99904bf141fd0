// The cache of verified binaries.
#include <fmt/ranges.h>

#include "testbed/function/bundle.hpp"
#include "testbed/operation/gates/kernel_under_test.hpp"
#include "testbed/verify.hpp"
#include "util/crc32.hpp"
#include "util/files.hpp"

namespace perceptile::testbed {
namespace {

/// The hash only names the entry. The whole fingerprint lies beside the binary, and decides.
struct Entry {
  std::string fingerprint;
  std::filesystem::path key_file, shared_object;

  explicit Entry(Builder& builder) : fingerprint(fmt::format("{}\n{}", gate_names, builder.fingerprint())) {
    Crc32 hash;
    hash.add(fingerprint);
    const std::filesystem::path stem =
        cache_folder() / "kernels" / fmt::format("{}-{}", hash.hex(), fingerprint.size());
    key_file = stem.string() + ".key";
    shared_object = stem.string() + ".so";
  }

  [[nodiscard]] bool exists() const {
    return std::filesystem::exists(key_file) && std::filesystem::exists(shared_object) &&
           read_file(key_file) == key_for(read_file(shared_object));
  }

  void store(const std::string& binary) const {
    std::filesystem::create_directories(key_file.parent_path());
    write_atomically(shared_object, binary);
    write_atomically(key_file, key_for(binary));
  }

  [[nodiscard]] std::string key_for(const std::string& binary) const {
    Crc32 hash;
    hash.add(binary);
    return hash.hex() + "\n" + fingerprint;
  }
};

}  // namespace

Prepared prepare(const std::string& source, Options options) {
  const std::string file = function::kernel_file(source);
  static_cast<void>(open_file(file));
  try {
    Builder builder(file, options.gpu, {});
    if (const Entry entry(builder); entry.exists()) return {entry.shared_object, {}};
  } catch (const BuildFailure&) {  // NOLINT(bugprone-empty-catch): the verdict will say why
  }
  options.skips_timing = true;
  KernelUnderTest kernel(file, options);
  Verdict verdict = run_gates(kernel);
  verdict.source = file;
  if (verdict.kind != Verdict::Kind::pass) return {{}, std::move(verdict)};
  const Entry entry(*kernel.builder());
  entry.store(read_file(kernel.loadable()));
  return {entry.shared_object, std::move(verdict)};
}

}  // namespace perceptile::testbed
