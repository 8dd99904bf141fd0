#include "io/idx.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "io/limits.hpp"
#include "model/sniff.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

struct IdxType {
  char code;
  char kind;
  std::size_t size;
};

constexpr auto idx_types = std::to_array<IdxType>(
    {{0x08, 'u', 1}, {0x09, 'i', 1}, {0x0B, 'i', 2}, {0x0C, 'i', 4}, {0x0D, 'f', 4}, {0x0E, 'f', 8}});
constexpr std::size_t magic_length = 4;
constexpr int highest_rank = 8;

/// Null unless `head` starts with an IDX magic number.
const IdxType* type_in(std::string_view head) {
  if (head.size() < magic_length || head[0] != 0 || head[1] != 0) return nullptr;
  if (head[3] < 1 || head[3] > highest_rank) return nullptr;
  const auto* type = std::ranges::find(idx_types, head[2], &IdxType::code);
  return type == idx_types.end() ? nullptr : type;
}

constexpr std::size_t header_length(std::size_t rank) { return magic_length + rank * sizeof(std::uint32_t); }
static_assert(header_length(highest_rank) <= sniff_length);

[[noreturn]] void refuse_byte_order() {
  throw Error("its IDX header is written little-endian, but the format's byte order is big-endian");
}

[[noreturn]] void refuse_magic(std::string_view head) {
  std::string reversed(head.substr(0, magic_length));
  std::ranges::reverse(reversed);
  if (starts_as_idx(reversed)) refuse_byte_order();
  if (const auto kind = sniff(head)) throw Error("not a data file: it is " + *kind);
  if (head.size() < magic_length) throw Error("cut off: it ends inside its IDX header");
  throw Error("not a data file: it is not text, and starts with neither IDX's magic number nor NumPy's");
}

}  // namespace

bool starts_as_idx(std::string_view head) { return type_in(head) != nullptr; }

ArrayHeader read_idx_header(std::string_view head) {
  const IdxType* type = type_in(head);
  if (type == nullptr) refuse_magic(head);
  const std::size_t rank = static_cast<unsigned char>(head[3]);
  ArrayHeader header{.shape = std::vector<std::size_t>(rank),
                     .kind = type->kind,
                     .size = type->size,
                     .length = header_length(rank)};
  if (head.size() < header.length) throw Error("cut off: it ends inside its IDX header");
  for (std::size_t axis = 0; axis < rank; ++axis) {
    for (const char byte : head.substr(header_length(axis), sizeof(std::uint32_t))) {
      header.shape[axis] = header.shape[axis] << 8U | static_cast<unsigned char>(byte);
    }
  }
  return header;
}

void check_idx_byte_order(std::string_view head, Content& content) {
  ArrayHeader swapped = read_idx_header(head);
  for (std::size_t& extent : swapped.shape) extent = __builtin_bswap32(extent);
  const std::uint64_t claimed = swapped.file_length();
  if (claimed <= limits::array_bytes && content.length(claimed) == claimed) refuse_byte_order();
}

}  // namespace perceptile
