#include "io/table/shape.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <numeric>
#include <vector>

#include "io/encoding.hpp"
#include "model/array_samples.hpp"
#include "model/limits.hpp"
#include "model/pixels.hpp"
#include "perceptile/error.hpp"
#include "util/text.hpp"

namespace perceptile {
namespace {

constexpr std::size_t min_side = 8;
constexpr std::size_t mnist_side = 28;

bool is_pixel_stem(const std::string& stem) { return stem.starts_with("pix") || stem.starts_with("px"); }

/// Nothing if the names differ in more than their digits.
std::optional<std::string> common_stem(std::span<const std::string> names) {
  const std::string stem = stem_of(names[0]);
  const bool shared =
      std::ranges::all_of(names, [&](const std::string& name) { return stem_of(name) == stem; });
  return shared ? std::optional(stem) : std::nullopt;
}

/// In pictures, a value is nearer to the one below it than to the value in that place of another picture.
bool is_smooth(std::span<const float> cells, std::size_t side) {
  const std::size_t area = side * side;
  const std::size_t rows = std::min<std::size_t>(cells.size() / area, 1000);
  double within = 0;
  double across = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    const float* picture = &cells[row * area];
    const float* other = &cells[(row + rows / 2) % rows * area];
    for (std::size_t at = side; at < area; ++at) {
      within += std::abs(static_cast<double>(picture[at - side]) - picture[at]);
      across += std::abs(static_cast<double>(picture[at - side]) - other[at]);
    }
  }
  return within < 0.8 * across;
}

bool are_byte_levels(std::span<const float> cells) {
  const auto is_byte = [](float cell) { return cell >= 0 && cell <= 255 && cell == std::floor(cell); };
  return std::ranges::all_of(cells, is_byte) && std::ranges::max(cells) > 127;
}

}  // namespace

std::string stem_of(const std::string& name) {
  std::string stem = lower_case(name);
  std::erase_if(stem, [](char c) { return c >= '0' && c <= '9'; });
  return stem;
}

std::optional<PictureSize> parse_picture_size(const std::string& shape) {
  if (shape.empty() || shape == "features") return std::nullopt;
  PictureSize size{0, 0};
  const char* last = shape.data() + shape.size();
  const char* at = std::from_chars(shape.data(), last, size.height).ptr;
  if (at != last && *at == 'x') at = std::from_chars(at + 1, last, size.width).ptr;
  const auto [shorter, longer] = std::minmax(size.height, size.width);
  if (at != last || shorter < 1 || longer > static_cast<int>(limits::side)) {
    throw Error(fmt::format("--shape: {} is neither 'features' nor HEIGHTxWIDTH with sides from 1 to {}",
                            excerpt(shape), limits::side));
  }
  return size;
}

std::optional<PictureSize> expected_size(const Reading& reading) {
  if (!reading.options->shape.empty()) return parse_picture_size(reading.options->shape);
  const InputFormat* known = reading.pictures;
  if (known == nullptr) return std::nullopt;
  if (known->height > 0) return PictureSize{known->height, known->width};
  if (known->framing) return PictureSize{known->framing->height, known->framing->width};
  if (reading.model == nullptr) return std::nullopt;
  return PictureSize{reading.model->input().height, reading.model->input().width};
}

bool expects_features(const Reading& reading) {
  if (reading.model != nullptr && reading.model->input_kind() != InputKind::images) return true;
  return reading.options->shape == "features" || (reading.schema && reading.schema->table);
}

bool is_picture_area(std::size_t columns, const Reading& reading) {
  if (expects_features(reading)) return false;
  if (const auto size = expected_size(reading); size && size->area() == columns) return true;
  return reading.options->shape.empty() && square_side(columns) >= min_side;
}

std::vector<std::size_t> pixel_columns(std::span<const std::string> names, const Reading& reading) {
  std::vector<std::size_t> all(names.size());
  std::iota(all.begin(), all.end(), 0);
  if (expects_features(reading)) return all;
  const std::string stem = stem_of(names[names.size() / 2]);
  std::vector<std::size_t> alike = all;
  std::erase_if(alike, [&](std::size_t column) { return stem_of(names[column]) != stem; });
  const bool expected = expected_size(reading) && is_picture_area(alike.size(), reading);
  const bool usual =
      alike.size() == mnist_side * mnist_side || (is_pixel_stem(stem) && alike.size() >= min_side * min_side);
  return usual || (expected && alike.size() >= min_side * min_side) ? alike : all;
}

void order_pixels(std::span<float> cells, std::span<const std::string> names) {
  std::map<std::vector<std::size_t>, std::size_t> column_of;
  for (const std::string& name : names) {
    std::vector<std::size_t> numbers;
    for (std::size_t at = 0; (at = name.find_first_of("0123456789", at)) != std::string::npos;)
      at = std::from_chars(&name[at], name.data() + name.size(), numbers.emplace_back()).ptr - name.data();
    if (numbers.empty() || !column_of.emplace(numbers, column_of.size()).second) return;
  }
  // Names such as x1_y0 give the column first. A file that runs through them in that order is in rows
  // already.
  const auto backwards = [](const auto& entry) {
    return std::vector(entry.first.rbegin(), entry.first.rend());
  };
  std::vector<std::vector<std::size_t>> reversed(names.size());
  for (const auto& entry : column_of) reversed[entry.second] = backwards(entry);
  if (std::ranges::is_sorted(reversed) && stem_of(names[0]) != "x" && !is_pixel_stem(stem_of(names[0])))
    return;
  if (std::ranges::is_sorted(column_of, {}, [](const auto& entry) { return entry.second; })) return;
  for (auto row = cells.begin(); row != cells.end();) {
    const std::vector<float> stored(row, row + std::ssize(names));
    for (const auto& entry : column_of) *row++ = stored[entry.second];
  }
}

std::optional<PictureSize> find_picture_size(std::span<const float> cells, std::span<const std::string> names,
                                             const Reading& reading) {
  const LoadOptions& options = *reading.options;
  const std::size_t columns = names.size();
  if (!options.shape.empty()) {
    const std::optional<PictureSize> size = parse_picture_size(options.shape);
    if (!size || size->area() == columns) return size;
    throw Error(fmt::format("--shape {} needs {} values in a row, but there are {}", options.shape,
                            size->area(), columns));
  }
  const std::size_t side = square_side(columns);
  const PictureSize square{static_cast<int>(side), static_cast<int>(side)};
  if (expects_features(reading)) return std::nullopt;
  const std::optional<std::string> stem = common_stem(names);
  if (const std::optional<PictureSize> expected = expected_size(reading)) {
    if (expected->area() == columns) return expected;
    if (side >= min_side && stem) return square;
    throw Error(
        fmt::format("pictures of {}x{} are needed, and its rows of {} values look like plain features; see "
                    "--shape HEIGHTxWIDTH if they are pictures",
                    expected->height, expected->width, columns));
  }
  if (!stem) return std::nullopt;
  const bool named_pixels = is_pixel_stem(*stem) || options.range;
  if (side > 1 && (named_pixels || side == mnist_side)) return square;
  if (side < min_side) {
    // Hundreds of bytes in a row are seldom anything but pixels.
    if (!named_pixels && (columns < 100 || !are_byte_levels(cells))) return std::nullopt;
    throw Error(
        fmt::format("its rows of {} values look like pixels, but are not square: give their size with "
                    "--shape HEIGHTxWIDTH, or use --shape features",
                    columns));
  }
  const bool smooth = is_smooth(cells, side);
  const bool in_range = PixelRange(cells).usual_levels().has_value();
  if ((smooth && in_range) || are_byte_levels(cells)) return square;
  if (!smooth && !in_range) return std::nullopt;
  throw Error(
      fmt::format("its rows of {} values may be pictures or plain features: say which with --shape {}x{} or "
                  "--shape features",
                  columns, side, side));
}

}  // namespace perceptile
