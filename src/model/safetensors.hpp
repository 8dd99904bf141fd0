// The safetensors format: a little-endian 64-bit length, a JSON header of that length, then the tensors'
// bytes with no gaps. Files written here also carry the metadata key "crc32", which docs/reference/formats.md
// defines.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <iosfwd>
#include <map>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace perceptile::safetensors {

using Shape = std::vector<std::size_t>;
using Metadata = std::map<std::string, std::string>;

template <typename Element>
struct Dtype;
template <>
struct Dtype<float> {
  static constexpr std::string_view name = "F32";
};
template <>
struct Dtype<double> {
  static constexpr std::string_view name = "F64";
};
template <>
struct Dtype<std::int32_t> {
  static constexpr std::string_view name = "I32";
};
template <>
struct Dtype<std::int64_t> {
  static constexpr std::string_view name = "I64";
};

/// A view of a tensor. It does not own the bytes.
struct Tensor {
  std::string dtype;
  Shape shape;
  std::span<const std::byte> bytes;
};
using Tensors = std::map<std::string, Tensor>;

/// As in "[10, 500]".
std::string to_string(const Shape& shape);

/// Views a vector or a span, by default as one dimension.
template <std::ranges::contiguous_range Values>
Tensor view(const Values& values, Shape shape = {}) {
  if (shape.empty()) shape.push_back(std::size(values));
  return {std::string(Dtype<std::ranges::range_value_t<Values>>::name), std::move(shape),
          std::as_bytes(std::span(values))};
}

/// Replaces `file` whole or not at all. The same content gives the same bytes.
void save(const std::filesystem::path& file, const Tensors& tensors, const Metadata& metadata);
/// What that would write.
std::vector<std::byte> to_bytes(const Tensors& tensors, const Metadata& metadata);

/// A file, read into memory and checked. Every Error names it.
class File {
 public:
  /// Refuses a "format_version" above `newest_version` first, since a later one may define the rest anew.
  explicit File(const std::filesystem::path& file, int newest_version = 1);
  File(std::span<const std::byte> bytes, std::string name, int newest_version);
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Tensors& tensors() const { return tensors_; }
  /// Without the checksum.
  [[nodiscard]] const Metadata& metadata() const { return metadata_; }

  /// These throw if the file has no such entry, or holds it as another type.
  [[nodiscard]] const std::string& metadata(const std::string& key) const;
  [[nodiscard]] const Tensor& tensor(const std::string& name, std::string_view dtype) const;
  template <typename Element>
  [[nodiscard]] std::vector<Element> values(const std::string& name) const {
    const std::span<const std::byte> bytes = tensor(name, Dtype<Element>::name).bytes;
    std::vector<Element> copy(bytes.size() / sizeof(Element));
    if (!copy.empty()) std::memcpy(copy.data(), bytes.data(), bytes.size());
    return copy;
  }

 private:
  void read(std::istream& stream, int newest_version);

  std::string name_;
  std::vector<std::byte> payload_;
  Tensors tensors_;
  Metadata metadata_;
};

}  // namespace perceptile::safetensors
