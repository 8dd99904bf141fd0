#include "testbed/cache.hpp"

#include "testbed/build/builder.hpp"
#include "testbed/verify.hpp"
#include "util/crc32.hpp"
#include "util/files.hpp"

namespace perceptile::testbed {
namespace {

/// The hash only names the entry. The whole fingerprint lies beside the binary, and decides.
struct Entry {
  std::string fingerprint;
  std::filesystem::path key_file, shared_object;

  explicit Entry(Builder& builder) : fingerprint(builder.fingerprint()) {
    Crc32 hash;
    hash.add(fingerprint);
    const std::filesystem::path stem =
        cache_folder() / "kernels" / (hash.hex() + "-" + std::to_string(fingerprint.size()));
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

Prepared prepare(const std::string& file, Options options) {
  static_cast<void>(open_file(file));
  try {
    Builder builder(file, options.gpu, {});
    if (const Entry entry(builder); entry.exists()) return {entry.shared_object, {}};
  } catch (const BuildFailure&) {  // NOLINT(bugprone-empty-catch): the verdict will say why
  }
  options.skips_timing = true;
  Prepared prepared;
  prepared.verdict = verify(file, options, [&](Builder& builder, const std::filesystem::path& verified) {
    const Entry entry(builder);
    entry.store(read_file(verified));
    prepared.shared_object = entry.shared_object;
  });
  return prepared;
}

}  // namespace perceptile::testbed
