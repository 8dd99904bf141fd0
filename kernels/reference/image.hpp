// Reading an image at and between its pixels. Intensities run from 0 to 1, and everything outside an image is
// 0. The formulas take any `Source` that has a `height`, a `width` and `at(y, x)`.
#pragma once

#include <cmath>
#include <cstdint>

#include "perceptile/network.hpp"
#include "reference/portable.hpp"

namespace perceptile::reference {

// The host's fmaxf, fminf and floorf are calls, which keep a loop from being vectorised. If `a` is NaN,
// `larger` and `smaller` give `b`.
#ifdef __CUDA_ARCH__
PERCEPTILE_PORTABLE float larger(float a, float b) { return fmaxf(a, b); }
PERCEPTILE_PORTABLE float smaller(float a, float b) { return fminf(a, b); }
PERCEPTILE_PORTABLE int floor_to_int(float value) { return static_cast<int>(floorf(value)); }
#else
PERCEPTILE_PORTABLE float larger(float a, float b) { return a > b ? a : b; }
PERCEPTILE_PORTABLE float smaller(float a, float b) { return a < b ? a : b; }
PERCEPTILE_PORTABLE int floor_to_int(float value) {
  const int truncated = static_cast<int>(value);
  return truncated - static_cast<int>(value < static_cast<float>(truncated));
}
#endif

PERCEPTILE_PORTABLE float clamped(float value, float low, float high) {
  return smaller(larger(value, low), high);
}

PERCEPTILE_PORTABLE float blend(float share, float from, float to) { return from + share * (to - from); }

PERCEPTILE_PORTABLE float intensity(std::uint8_t pixel) { return static_cast<float>(pixel) * (1.0F / 255); }
PERCEPTILE_PORTABLE float intensity(float pixel) { return pixel; }

/// A position or a displacement, in pixels. Whole numbers are the pixels' centres.
struct Point {
  float y, x;

  PERCEPTILE_PORTABLE static Point of(int row, int column) {
    return {static_cast<float>(row), static_cast<float>(column)};
  }
};

template <typename Pixel>
struct Image {
  const Pixel* pixels;
  int height;
  int width;

  [[nodiscard]] PERCEPTILE_PORTABLE bool contains(int y, int x) const {
    return y >= 0 && y < height && x >= 0 && x < width;
  }
  [[nodiscard]] PERCEPTILE_PORTABLE float at(int y, int x) const {
    return contains(y, x) ? intensity(pixels[y * width + x]) : 0.0F;
  }

  /// Every kernel of the old formulas calls this, and so gets the reason why it no longer compiles.
  PERCEPTILE_PORTABLE float resized(const InputMapping& /*grid*/, int /*y*/, int /*x*/) const {
    static_assert(sizeof(Pixel) == 0,
                  "this deformation kernel is written for the old formulas, which resized and then warped; "
                  "CHANGELOG.md says how to upgrade it");
    return 0;
  }
};

/// How many pixels a look-up reads on each side of its position.
PERCEPTILE_PORTABLE constexpr int radius_of(Interpolation kind) {
  return kind == Interpolation::bicubic ? 2 : 1;
}

/// A position along one axis, as the pixel at or before it and the share of the way to the next.
struct Between {
  int pixel;
  float share;

  /// A look-up gives 0 from its radius outside the image on, so positions are clamped to there.
  PERCEPTILE_PORTABLE static Between of(Interpolation kind, float position, int length) {
    const int radius = radius_of(kind);
    position = clamped(position, static_cast<float>(-radius), static_cast<float>(length - 1 + radius));
    const int pixel = floor_to_int(position);
    return {pixel, position - static_cast<float>(pixel)};
  }
};

template <typename Source>
PERCEPTILE_PORTABLE float bilinear(const Source& image, Between y, Between x) {
  const auto along = [&](int row) {
    return blend(x.share, image.at(row, x.pixel), image.at(row, x.pixel + 1));
  };
  return blend(y.share, along(y.pixel), along(y.pixel + 1));
}

/// Keys' cubic convolution with a = -0.75: the weights of pixels -1, 0, 1 and 2 at a position from 0 to 1.
/// At 0 they are exactly 0, 1, 0 and 0.
struct CubicWeights {
  float before, first, second, after;

  PERCEPTILE_PORTABLE static CubicWeights at(float t) {
    constexpr float a = -0.75F;
    const float lobe = a * t * (1 - t);
    const float before = lobe * (1 - t);
    const float after = lobe * t;
    const float smoothstep = t * t * (3 - 2 * t);
    return {before, 1 - smoothstep - after, smoothstep - before, after};
  }

  /// The weighted sum of `value(pixel - 1)` to `value(pixel + 2)`.
  template <typename Value>
  [[nodiscard]] PERCEPTILE_PORTABLE float sum(int pixel, Value value) const {
    return before * value(pixel - 1) + first * value(pixel) + second * value(pixel + 1) +
           after * value(pixel + 2);
  }
};

/// The cubic overshoots at an edge, so the result is cut to 0 and 1.
template <typename Source>
PERCEPTILE_PORTABLE float bicubic(const Source& image, Between y, Between x) {
  const CubicWeights across = CubicWeights::at(x.share);
  const auto along = [&](int row) {
    return across.sum(x.pixel, [&](int column) { return image.at(row, column); });
  };
  return clamped(CubicWeights::at(y.share).sum(y.pixel, along), 0, 1);
}

template <typename Source>
PERCEPTILE_PORTABLE float interpolate(Interpolation kind, const Source& image, Between y, Between x) {
  return kind == Interpolation::bicubic ? bicubic(image, y, x) : bilinear(image, y, x);
}

template <typename Source>
PERCEPTILE_PORTABLE float interpolate(Interpolation kind, const Source& image, Point point) {
  return interpolate(kind, image, Between::of(kind, point.y, image.height),
                     Between::of(kind, point.x, image.width));
}

/// Pixel (y, x) blended toward the 3x3 dilation.
template <typename Source>
PERCEPTILE_PORTABLE float thickened(const Source& image, float share, int y, int x) {
  const auto along = [&](int row) {
    return larger(larger(image.at(row, x - 1), image.at(row, x)), image.at(row, x + 1));
  };
  return blend(share, image.at(y, x), larger(larger(along(y - 1), along(y)), along(y + 1)));
}

/// Pixel (y, x) blended toward the 2x2 erosion.
template <typename Source>
PERCEPTILE_PORTABLE float thinned(const Source& image, float share, int y, int x) {
  const auto along = [&](int row) { return smaller(image.at(row, x), image.at(row, x + 1)); };
  return blend(share, image.at(y, x), smaller(along(y), along(y + 1)));
}

template <typename Source>
PERCEPTILE_PORTABLE float stroked(const Source& image, float stroke, int y, int x) {
  return stroke > 0 ? thickened(image, stroke, y, x) : thinned(image, -stroke, y, x);
}

/// An image with its stroke varied, worked out anew for each pixel that is read.
template <typename Pixel>
struct StrokedImage : Image<Pixel> {
  float stroke;

  [[nodiscard]] PERCEPTILE_PORTABLE float at(int y, int x) const {
    return this->contains(y, x) ? stroked<Image<Pixel>>(*this, stroke, y, x) : 0.0F;
  }
};

}  // namespace perceptile::reference
