#include "model/safetensors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <nlohmann/json.hpp>
#include <optional>
#include <sstream>

#include "model/names.hpp"
#include "model/sniff.hpp"
#include "perceptile/error.hpp"
#include "util/crc32.hpp"
#include "util/files.hpp"

namespace perceptile::safetensors {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are stored as they lie in memory");

using nlohmann::json;

constexpr std::uint64_t prefix_length = sizeof(std::uint64_t);
constexpr std::uint64_t longest_header = 100'000'000;  // the format's own limit
constexpr const char* metadata_key = "__metadata__";
constexpr const char* checksum_key = "crc32";

constexpr auto element_sizes = std::to_array<Named<std::size_t>>({{"F64", 8},
                                                                  {"F32", 4},
                                                                  {"F16", 2},
                                                                  {"BF16", 2},
                                                                  {"I64", 8},
                                                                  {"I32", 4},
                                                                  {"I16", 2},
                                                                  {"I8", 1},
                                                                  {"U64", 8},
                                                                  {"U32", 4},
                                                                  {"U16", 2},
                                                                  {"U8", 1},
                                                                  {"BOOL", 1}});

std::size_t element_size(const Tensor& tensor) { return value_named(element_sizes, tensor.dtype, "dtype"); }

void check_length(const std::string& name, const Tensor& tensor, std::size_t length) {
  std::size_t needed = element_size(tensor);
  bool overflows = false;
  for (const std::size_t extent : tensor.shape) overflows |= __builtin_mul_overflow(needed, extent, &needed);
  if (overflows || needed != length) {
    throw Error(fmt::format("tensor '{}' claims the shape {} but has {} bytes of {}", name,
                            to_string(tensor.shape), length, tensor.dtype));
  }
}

/// Covers the content and not its layout, so that it survives a trip through another safetensors library.
std::string checksum(const Tensors& tensors, const Metadata& metadata) {
  Crc32 crc;
  for (const auto& [key, value] : metadata) crc.add(key + '\0' + value + '\0');
  for (const auto& [name, tensor] : tensors) {
    crc.add(name + '\0' + tensor.dtype + '\0' + to_string(tensor.shape) + '\0');
    crc.add(tensor.bytes);
  }
  return crc.hex();
}

json read_header(std::istream& stream, std::uint64_t file_size) {
  std::string head(std::min<std::uint64_t>(file_size, sniff_length), '\0');
  stream.read(head.data(), std::ssize(head));
  if (head.size() <= prefix_length || head[prefix_length] != '{') {
    if (const auto kind = sniff(head)) throw Error(fmt::format("not a safetensors file: it is {}", *kind));
    throw Error("not a safetensors file, or a damaged one: it does not start with a header");
  }
  std::uint64_t length = 0;
  std::memcpy(&length, head.data(), sizeof length);
  if (length > file_size - prefix_length) {
    throw Error(fmt::format("cut off or damaged: its header claims {} bytes, but the file holds {}", length,
                            file_size));
  }
  if (length > longest_header) throw Error("its header is longer than the 100 MB that safetensors allows");
  std::string text(length, '\0');
  stream.seekg(prefix_length).read(text.data(), std::ssize(text));
  json header = json::parse(text, nullptr, /*allow_exceptions=*/false);
  // The parser takes a zero byte for the end, and would not see what follows it.
  if (!header.is_object() || text.find('\0') != std::string::npos)
    throw Error("damaged: its header is not valid JSON");
  return header;
}

Metadata take_metadata(json& header) {
  Metadata metadata;
  const auto found = header.find(metadata_key);
  if (found == header.end()) return metadata;
  for (const auto& [key, value] : found->items()) {
    if (!value.is_string()) throw Error(fmt::format("damaged: the metadata entry '{}' is not a string", key));
    metadata[key] = value.get<std::string>();
  }
  header.erase(found);
  return metadata;
}

void check_version(const Metadata& metadata, int newest) {
  const auto found = metadata.find("format_version");
  if (found == metadata.end()) return;
  const std::string& text = found->second;
  int version = 0;
  std::from_chars(text.data(), text.data() + text.size(), version);
  if (version < 1 || text != std::to_string(version)) {
    throw Error(fmt::format("damaged: '{}' is not a format_version", text));
  }
  if (version > newest) {
    throw Error(fmt::format("its format_version is {}, but this Perceptile reads up to {}: use a newer one",
                            text, newest));
  }
}

/// A tensor as the header describes it, with no bytes yet.
struct Entry {
  std::string name;
  Tensor tensor;
  std::size_t begin = 0;
  std::size_t end = 0;
};

Entry parse_entry(const std::string& name, const json& fields) {
  const auto holds_counts = [&](const char* key) {
    return fields.contains(key) && fields[key].is_array() &&
           std::ranges::all_of(fields[key], [](const json& value) { return value.is_number_unsigned(); });
  };
  if (!holds_counts("shape") || !holds_counts("data_offsets") || fields["data_offsets"].size() != 2 ||
      !fields.contains("dtype") || !fields["dtype"].is_string()) {
    throw Error(fmt::format("damaged: tensor '{}' lacks a valid dtype, shape or data_offsets", name));
  }
  const auto [begin, end] = fields["data_offsets"].get<std::array<std::size_t, 2>>();
  if (end < begin) throw Error(fmt::format("damaged: tensor '{}' ends before it begins", name));
  Entry entry{name, {fields["dtype"].get<std::string>(), fields["shape"].get<Shape>(), {}}, begin, end};
  check_length(name, entry.tensor, end - begin);
  return entry;
}

/// The entries, which are known to tile the `available` bytes exactly.
std::vector<Entry> parse_entries(const json& header, std::size_t available) {
  std::vector<Entry> entries;
  for (const auto& [name, fields] : header.items()) entries.push_back(parse_entry(name, fields));
  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
  std::size_t claimed = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != claimed)
      throw Error(fmt::format("damaged: tensor '{}' overlaps or leaves a gap", entry.name));
    claimed = entry.end;
  }
  if (claimed != available) {
    throw Error(fmt::format("{}: its header claims {} bytes of tensors, but the file holds {}",
                            claimed > available ? "cut off" : "damaged", claimed, available));
  }
  return entries;
}

using Parts = std::span<const std::span<const std::byte>>;

void write_parts(const Tensors& tensors, const Metadata& metadata, const std::string& name_for_errors,
                 auto write) {
  json header{{metadata_key, metadata}};
  header[metadata_key][checksum_key] = checksum(tensors, metadata);

  // The widest elements come first, so that every tensor is aligned for readers that map the file.
  std::vector<std::pair<std::string, Tensor>> ordered(tensors.begin(), tensors.end());
  std::ranges::stable_sort(ordered, std::greater{},
                           [](const auto& item) { return element_size(item.second); });
  std::vector<std::span<const std::byte>> parts(2);  // the header's length and text
  std::size_t offset = 0;
  for (const auto& [name, tensor] : ordered) {
    check_length(name, tensor, tensor.bytes.size());
    const std::array range{offset, offset + tensor.bytes.size()};
    header[name] = {{"dtype", tensor.dtype}, {"shape", tensor.shape}, {"data_offsets", range}};
    parts.push_back(tensor.bytes);
    offset = range[1];
  }

  std::string text;
  try {
    text = header.dump();
  } catch (const json::type_error&) {
    throw Error(fmt::format("cannot write {}: a name or a metadata entry is not UTF-8", name_for_errors));
  }
  while (text.size() % prefix_length != 0) text += ' ';
  const std::uint64_t length = text.size();
  parts[0] = std::as_bytes(std::span(&length, 1));
  parts[1] = std::as_bytes(std::span(text));
  write(parts);
}

}  // namespace

std::string to_string(const Shape& shape) {
  std::string text;
  for (const std::size_t extent : shape) text.append(text.empty() ? "" : ", ").append(std::to_string(extent));
  return '[' + text + ']';
}

void save(const std::filesystem::path& file, const Tensors& tensors, const Metadata& metadata) {
  write_parts(tensors, metadata, file.string(), [&](Parts parts) { write_atomically(file, parts); });
}

std::vector<std::byte> to_bytes(const Tensors& tensors, const Metadata& metadata) {
  std::vector<std::byte> bytes;
  write_parts(tensors, metadata, "to memory", [&](Parts parts) {
    for (const std::span<const std::byte> part : parts) bytes.insert(bytes.end(), part.begin(), part.end());
  });
  return bytes;
}

File::File(std::span<const std::byte> bytes, std::string name, int newest_version) : name_(std::move(name)) {
  std::istringstream stream(std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  naming(name_, [&] { read(stream, newest_version); });
}

File::File(const std::filesystem::path& file, int newest_version) : name_(file.string()) {
  std::ifstream stream = open_file(file);
  naming(name_, [&] { read(stream, newest_version); });
}

void File::read(std::istream& stream, int newest_version) {
  const std::uint64_t size = stream_size(stream);
  json header = read_header(stream, size);
  metadata_ = take_metadata(header);
  check_version(metadata_, newest_version);
  const std::size_t available = size - stream.tellg();
  std::vector<Entry> entries = parse_entries(header, available);

  payload_.resize(available);
  if (!stream.read(reinterpret_cast<char*>(payload_.data()), std::ssize(payload_))) {
    throw Error("it could not be read to its end");
  }
  for (Entry& entry : entries) {
    entry.tensor.bytes = std::span(payload_).subspan(entry.begin, entry.end - entry.begin);
    tensors_.emplace(std::move(entry.name), std::move(entry.tensor));
  }
  if (const auto stored = metadata_.extract(checksum_key);
      stored && stored.mapped() != checksum(tensors_, metadata_)) {
    throw Error(
        "damaged: its content does not match its checksum (to edit a file on purpose, leave out the "
        "metadata entry 'crc32')");
  }
}

const std::string& File::metadata(const std::string& key) const {
  const auto found = metadata_.find(key);
  if (found == metadata_.end()) throw Error(fmt::format("{}: its metadata has no '{}'", name_, key));
  return found->second;
}

const Tensor& File::tensor(const std::string& name, std::string_view dtype) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) throw Error(fmt::format("{}: it has no tensor '{}'", name_, name));
  if (found->second.dtype != dtype) {
    throw Error(fmt::format("{}: tensor '{}' is {}, not {}", name_, name, found->second.dtype, dtype));
  }
  return found->second;
}

}  // namespace perceptile::safetensors
