// Part of the library perceptile::io: from a photo or a drawing to an image like those a model trained on.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>

#include "perceptile/dataset.hpp"

namespace perceptile {

/// How a data set's images show their subject. The defaults are MNIST's.
struct Framing {
  enum class Kind : std::uint8_t {
    strokes,  ///< writing: paper and ruling removed, strokes brought to one width, centred by mass
    object,   ///< a solid thing on a plain background: cropped and centred, with its shades
    plain,    ///< anything on a dark background: only resized, and inverted if its background is light
    whole,    ///< the picture as it is, only resized
  };

  Kind kind = Kind::strokes;
  int height = 28;
  int width = 28;
  float extent = 20.0F / 28;  ///< the share of the image that the subject spans, in its longer direction
  float stroke = 0.12F;       ///< a stroke's width, as a share of that span
  /// Where the centre of mass of writing lies, as shares of the height and of the width.
  std::array<float, 2> centre{14.5F / 28, 14.5F / 28};

  /// Measures up to 200 of the images.
  static Framing of(const Split& split);
  /// Throws an Error that names the first value that is out of range.
  void validate() const;
};

/// A split of one image, whose label means nothing; or nothing if the picture is blank. The file may be PNG,
/// JPEG, BMP, GIF, PGM or PPM. Safe from many threads.
std::optional<Split> frame_picture(const std::filesystem::path& file, const Framing& framing = {});

/// The same for [height, width] grey levels or [height, width, 3] RGB values, 0 being black.
std::optional<Split> frame_picture(std::span<const std::uint8_t> pixels, int height, int width,
                                   const Framing& framing = {});

}  // namespace perceptile
