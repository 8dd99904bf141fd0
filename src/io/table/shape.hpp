// Whether the rows of a table are pictures, and of what size.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/reading.hpp"

namespace perceptile {

/// Smaller squares are common counts of features: 4, 9, 16, 36.
constexpr std::size_t min_picture_area = 64;

struct PictureSize {
  int height;
  int width;

  [[nodiscard]] std::size_t area() const { return static_cast<std::size_t>(height) * width; }

  bool operator==(const PictureSize&) const = default;
};

/// Nothing if `shape` is empty or "features". Throws an Error unless it is one of those or like "28x28".
std::optional<PictureSize> parse_picture_size(const std::string& shape);

/// The size in the options, or else that of the training pictures in their files. Nothing if neither is
/// known.
std::optional<PictureSize> expected_size(const Reading& reading);

/// Whether a model or a training split takes plain features.
bool expects_features(const Reading& reading);

/// Whether that many columns make a picture: of the expected size or, unless the options give one, a square
/// of 8x8 or more.
bool is_picture_area(std::size_t columns, const Reading& reading);

/// The places in `names` of a picture's pixels, such as pixel0 to pixel783. All of them if they show none.
std::vector<std::size_t> pixel_columns(std::span<const std::string> names, const Reading& reading);

/// The size of the picture that each row of `cells` is, or nothing for plain features. There is a name,
/// perhaps empty, for each column. Where both are likely, throws an Error that names --shape.
std::optional<PictureSize> find_picture_size(std::span<const float> cells, std::span<const std::string> names,
                                             const Reading& reading);

/// Sorts the columns of pictures by the numbers in their names, since a sort by name puts pixel10 before
/// pixel2, and 10x1 before 2x1.
void order_pixels(std::span<float> cells, std::span<const std::string> names);

/// "pixel" for pixel0 and Pixel1.
std::string stem_of(const std::string& name);

}  // namespace perceptile
