#pragma once

#include <array>
#include <cstdint>

namespace perceptile {

struct Split;

/// The values that a file holds for no ink and for full ink.
struct InkLevels {
  float background = 0;
  float ink = 255;

  bool operator==(const InkLevels&) const = default;
};

/// How a data set's images show their subject. The defaults are MNIST's.
struct Framing {
  enum class Kind : std::uint8_t {
    strokes,  ///< writing: paper and ruling removed, strokes brought to one width, centred by mass
    object,   ///< a solid thing on a plain background: cropped and centred, with its shades
    plain,    ///< anything on a dark background: only resized, and inverted if its background is light
    whole,    ///< the picture as it is, only resized
  };

  static constexpr int longest_side = 1 << 14;

  Kind kind = Kind::strokes;
  int height = 28;
  int width = 28;
  float extent = 20.0F / 28;  ///< the share of the image that the subject spans, in its longer direction
  float stroke = 0.12F;       ///< a stroke's width, as a share of that span
  /// Where the centre of mass of writing lies, as shares of the height and of the width.
  std::array<float, 2> centre{14.5F / 28, 14.5F / 28};

  /// Short for `measure_framing(split)`, which perceptile::io declares and defines.
  template <typename Images = Split>
  static Framing of(const Images& split) {
    return measure_framing(split);
  }
  /// Throws an Error that names the first value that is out of range.
  void validate() const;

  bool operator==(const Framing&) const = default;
};

}  // namespace perceptile
