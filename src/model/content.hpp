#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <istream>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace perceptile {

/// The bytes of a file, unpacked if they are gzipped. The first bytes decide that, never the name.
/// Only opening names the file in its errors; wrap the rest in `naming`.
class Content {
 public:
  explicit Content(const std::filesystem::path& file);
  Content(std::string name, std::string bytes);
  Content(Content&&) noexcept;
  Content& operator=(Content&&) noexcept;
  ~Content();

  [[nodiscard]] const std::string& name() const { return name_; }

  /// Fills `buffer`, or as much of it as is left, and returns how much. Throws if gzip data is cut off or
  /// damaged, which for the last bytes shows only on reading past them.
  std::size_t read(std::span<std::byte> buffer);
  /// The first `count` bytes, or fewer, after which `read` goes on.
  std::string head(std::size_t count);
  /// The length if it is at most `expected`, or else some larger number. Allocates nothing for the content,
  /// and is quick when the guess is right. Go on with `head`.
  std::uint64_t length(std::uint64_t expected);
  /// Nothing if there is more than `limit`.
  std::optional<std::string> all(std::uint64_t limit);

 private:
  class Gunzip;

  Content(std::string name, std::unique_ptr<std::istream> stream);
  void rewind();

  std::string name_;
  std::unique_ptr<std::istream> stream_;
  std::unique_ptr<Gunzip> gunzip_;
};

}  // namespace perceptile
