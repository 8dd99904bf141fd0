#include "model/idx.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <string>
#include <utility>

#include "model/array_samples.hpp"
#include "model/limits.hpp"
#include "model/pixels.hpp"
#include "model/sniff.hpp"
#include "perceptile/dataset.hpp"
#include "perceptile/error.hpp"
#include "util/files.hpp"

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
  if (const auto kind = sniff(head)) throw Error(fmt::format("not a data file: it is {}", *kind));
  if (head.size() < magic_length) throw Error("cut off: it ends inside its IDX header");
  throw Error("not a data file: it is not text, and starts with neither IDX's magic number nor NumPy's");
}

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

bool fits(const ArrayHeader& header, Content& content) {
  const std::uint64_t claimed = header.file_length();
  return claimed <= limits::array_bytes && content.length(claimed) == claimed;
}

Split idx_images(const Array& array, const ArrayShape& shape) {
  const auto [height, width] = image_size(array, shape);
  return {.height = height,
          .width = width,
          .pixels = array.holds_bytes() ? to_pixels(array.values<std::uint8_t>())
                                        : to_pixels(array.values<float>()),
          .labels = std::vector<std::int32_t>(shape[0], -1)};
}

/// Flat rows are square images if they can be, and otherwise a table without names.
Split idx_samples(const Array& array) {
  constexpr std::size_t min_side = 8;  // smaller squares are common counts of features: 4, 9, 16, 36
  const ArrayShape shape = sample_shape(array);
  check_samples(shape[0]);
  if (shape.size() != 2) return idx_images(array, shape);
  const std::size_t side = square_side(shape[1]);
  if (side >= min_side) return idx_images(array, {shape[0], side, side});
  check_columns(shape[1]);
  std::vector<float> cells = array.values<float>();
  if (!std::ranges::all_of(cells, [](float cell) { return std::isfinite(cell); }))
    throw Error("some of its values are not finite: remove them, or check their byte order");
  return {.height = 1,
          .width = static_cast<int>(shape[1]),
          .pixels = std::move(cells),
          .labels = std::vector<std::int32_t>(shape[0], -1),
          .feature_names = std::vector<std::string>(shape[1])};
}

/// Of several columns that are not one-hot the first holds the labels, as in QMNIST.
std::vector<std::int32_t> idx_labels(const Array& array, std::size_t samples) {
  const std::size_t columns = label_columns(array, samples);
  const std::vector<double> cells = array.values<double>();
  if (columns > 1) {
    if (auto classes = one_hot_classes(std::vector<float>(cells.begin(), cells.end()), columns))
      return *classes;
  }
  return first_column_labels(cells, columns);
}

}  // namespace

bool starts_as_idx(std::string_view head) { return type_in(head) != nullptr; }

Array read_idx(Content& content) {
  const ArrayHeader header = read_idx_header(content.head(sniff_length));
  try {
    return {content, header};
  } catch (const Error&) {
    ArrayHeader swapped = header;
    for (std::size_t& extent : swapped.shape) extent = __builtin_bswap32(extent);
    if (fits(swapped, content)) refuse_byte_order();
    throw;
  }
}

Dataset Dataset::from_idx(const std::filesystem::path& images, const std::filesystem::path& labels) {
  Content image_file(images);
  Content label_file(labels);
  Dataset data;
  data.name = images.filename().string();
  data.train = naming(image_file.name(), [&] { return idx_samples(read_idx(image_file)); });
  data.train.labels = naming(label_file.name(), [&] {
    std::vector<std::int32_t> values = idx_labels(read_idx(label_file), data.train.count());
    const std::set<std::int32_t> distinct(values.begin(), values.end());
    check_classes(distinct.size());
    const std::vector<std::int32_t> classes(distinct.begin(), distinct.end());
    for (const std::int32_t value : classes) data.class_names.push_back(std::to_string(value));
    for (std::int32_t& value : values)
      value = static_cast<std::int32_t>(std::ranges::lower_bound(classes, value) - classes.begin());
    return values;
  });
  return data;
}

}  // namespace perceptile
