#include "util/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <random>
#include <system_error>

#include "perceptile/error.hpp"

namespace perceptile {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view unfinished_prefix = ".perceptile-";
constexpr std::string_view unfinished_suffix = ".partial";

[[noreturn]] void fail(std::string_view verb, const fs::path& file, const std::string& cause) {
  throw Error(fmt::format("cannot {} {}: {}", verb, file.string(), cause));
}

std::string last_error() {
  const int code = errno;
  const std::string cause = std::generic_category().message(code);
  return code == ENOSPC ? fmt::format("the disk is full ({})", cause) : cause;
}

/// Reading a pipe may block for ever, and renaming over a device would replace the device.
void refuse_special_file(std::string_view verb, const fs::path& file) {
  std::error_code left_to_open;
  const fs::file_status status = fs::status(file, left_to_open);
  if (fs::is_directory(status)) fail(verb, file, "it is a folder");
  if (fs::is_other(status)) fail(verb, file, "it is not a regular file");
}

/// A new file beside `target` that takes its place on `commit`, and otherwise vanishes.
class Replacement {
 public:
  explicit Replacement(const fs::path& target) : name_(target) {
    std::error_code error;
    target_ = fs::weakly_canonical(fs::current_path(error) / target, error);  // a link keeps pointing at it
    if (error) fail("write", name_, error.message());
    std::random_device entropy;
    temporary_ = target_.parent_path() / unfinished_prefix;
    temporary_ += std::to_string(entropy()) + std::to_string(entropy());
    temporary_ += unfinished_suffix;
    descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    check(descriptor_ >= 0);
  }
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement() {
    ::close(descriptor_);
    ::unlink(temporary_.c_str());
  }

  void append(std::span<const std::byte> bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
      if (written < 0 && errno == EINTR) continue;
      check(written >= 0);
      bytes = bytes.subspan(written);
    }
  }

  void commit() const {
    check(::fsync(descriptor_) == 0);
    check(::rename(temporary_.c_str(), target_.c_str()) == 0);
    // Makes the new name last. Some file systems refuse, and the file is whole either way.
    if (const int folder = ::open(target_.parent_path().c_str(), O_RDONLY | O_CLOEXEC); folder >= 0) {
      ::fsync(folder);
      ::close(folder);
    }
  }

 private:
  void check(bool succeeded) const {
    if (!succeeded) fail("write", name_, last_error());
  }

  fs::path name_;
  fs::path target_;
  fs::path temporary_;
  int descriptor_ = -1;
};

}  // namespace

std::string environment(const char* variable, const char* otherwise) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

fs::path cache_folder() {
  if (const fs::path cache = environment("XDG_CACHE_HOME"); cache.is_absolute()) return cache / "perceptile";
  if (const fs::path home = environment("HOME"); !home.empty()) return home / ".cache" / "perceptile";
  throw Error("there is no cache folder: set HOME or XDG_CACHE_HOME");
}

std::ifstream open_file(const fs::path& file) {
  refuse_special_file("read", file);
  std::ifstream stream(file, std::ios::binary);
  if (!stream) fail("read", file, last_error());
  return stream;
}

std::uint64_t stream_size(std::istream& stream) {
  const std::streamoff size = stream.seekg(0, std::ios::end).tellg();
  stream.seekg(0);
  return size < 0 ? 0 : size;
}

std::string read_file(const fs::path& file) {
  std::ifstream stream = open_file(file);
  std::string content(stream_size(stream), '\0');
  if (!stream.read(content.data(), std::ssize(content))) fail("read", file, "it ended early");
  return content;
}

void write_atomically(const fs::path& file, std::span<const std::span<const std::byte>> parts) {
  refuse_special_file("write", file);
  const Replacement replacement(file);
  for (const std::span<const std::byte> part : parts) replacement.append(part);
  replacement.commit();
}

void write_atomically(const fs::path& file, std::string_view content) {
  write_atomically(file, std::array{std::as_bytes(std::span(content))});
}

bool is_unfinished_write(const fs::path& file) {
  const std::string name = file.filename().string();
  return name.starts_with(unfinished_prefix) && name.ends_with(unfinished_suffix);
}

void remove_unfinished_writes(const fs::path& folder) {
  std::error_code ignored;  // what cannot be removed costs only space
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (is_unfinished_write(entry.path())) fs::remove(entry.path(), ignored);
  }
}

}  // namespace perceptile
