// From a stored image to a net's input: vary the stroke, look each pixel of the grid up in the image, shade,
// and map the intensities. The warp and the resize only move the position, so an image is interpolated once.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "perceptile/recipe.hpp"
#include "reference/image.hpp"
#include "reference/random.hpp"

namespace perceptile::reference {

/// The elastic field's Gaussian is cut at 21x21 and renormalised.
constexpr int blur_radius = 10;
constexpr int blur_taps = 2 * blur_radius + 1;

/// Lays the grid over an image of any size, centre on centre.
struct Resize {
  Point step;  ///< the image's pixels for each of the grid's

  PERCEPTILE_PORTABLE static Resize of(int height, int width, const InputMapping& grid) {
    return {{static_cast<float>(height) / static_cast<float>(grid.height),
             static_cast<float>(width) / static_cast<float>(grid.width)}};
  }

  [[nodiscard]] PERCEPTILE_PORTABLE Point in_image(Point on_grid) const {
    return {(on_grid.y + 0.5F) * step.y - 0.5F, (on_grid.x + 0.5F) * step.x - 0.5F};
  }
};

/// Names one image's draws. `sample` is its index in the split, not its position in the epoch's order.
struct DrawKey {
  std::uint64_t seed;
  std::uint32_t epoch;
  std::uint32_t sample;
};

/// What is drawn once for an image. Output pixel p, measured from the centre, shows what lies on the grid
/// at matrix * p + shift + alpha * (the smoothed noise at p).
struct Warp {
  float xx, xy, yx, yy;
  float shift_x, shift_y;
  float sigma, alpha;
  float stroke;
  float contrast, noise;
  DrawKey key;

  [[nodiscard]] PERCEPTILE_PORTABLE Point moved(const InputMapping& grid, Point pixel, Point field) const {
    const float centre_y = static_cast<float>(grid.height - 1) / 2;
    const float centre_x = static_cast<float>(grid.width - 1) / 2;
    const float py = pixel.y - centre_y;
    const float px = pixel.x - centre_x;
    return {centre_y + shift_y + yx * px + yy * py + alpha * field.y,
            centre_x + shift_x + xx * px + xy * py + alpha * field.x};
  }

  [[nodiscard]] PERCEPTILE_PORTABLE float with_contrast(float ink) const {
    constexpr float pivot = 0.4F;
    return clamped(ink + contrast * (ink - pivot), 0, 1);
  }

  [[nodiscard]] PERCEPTILE_PORTABLE float with_noise(float ink, int pixel) const {
    return ink + noise * signed_uniform(draw(key.seed, Purpose::pixel_noise, key.epoch, key.sample, pixel).x);
  }

  /// The intensity of output pixel number `pixel`, with more contrast and with noise.
  [[nodiscard]] PERCEPTILE_PORTABLE float shaded(float ink, int pixel) const {
    if (contrast != 0) ink = with_contrast(ink);
    return noise == 0 ? ink : with_noise(ink, pixel);
  }
};

/// A turned 1 looks like a 7.
PERCEPTILE_PORTABLE bool has_narrow_angle(std::int32_t digit) { return digit == 1 || digit == 7; }

PERCEPTILE_PORTABLE Warp draw_warp(const Deformation& limits, DrawKey key, bool narrow) {
  const RandomWords a = draw(key.seed, Purpose::warp, key.epoch, key.sample, 0);
  const RandomWords b = draw(key.seed, Purpose::warp, key.epoch, key.sample, 1);
  const RandomWords c = draw(key.seed, Purpose::warp, key.epoch, key.sample, 2);
  const auto within = [](Range range, std::uint32_t word) {
    return range.low + (range.high - range.low) * unit_uniform(word);
  };
  constexpr float radians_per_degree = 0.017453292F;

  const float gamma = within(limits.gamma, a.z) / 100;
  const float scale_x = 1 + gamma * signed_uniform(b.x);
  const float scale_y = 1 + gamma * signed_uniform(b.y);
  const float angle =
      (narrow ? limits.narrow_angle : limits.angle) * radians_per_degree * signed_uniform(a.w);
  const bool rotates = (b.z & 1U) != 0;
  const float cosine = rotates ? cosf(angle) : 1;
  const float sine = rotates ? sinf(angle) : 0;
  const float shear = tanf(rotates ? limits.shear * radians_per_degree * signed_uniform(b.w) : angle);
  // The image is scaled, so the look-up is divided: matrix = scale^-1 * shear * rotation.
  return {.xx = (cosine + shear * sine) / scale_x,
          .xy = (shear * cosine - sine) / scale_x,
          .yx = sine / scale_y,
          .yy = cosine / scale_y,
          .shift_x = limits.shift * signed_uniform(c.x),
          .shift_y = limits.shift * signed_uniform(c.y),
          .sigma = within(limits.sigma, a.x),
          .alpha = within(limits.alpha, a.y),
          .stroke = limits.stroke * signed_uniform(c.z),
          .contrast = limits.contrast * unit_uniform(c.w),
          .noise = limits.noise,
          .key = key};
}

/// The noise of pixels 2 * pair and 2 * pair + 1, as words for (x, y, x, y).
PERCEPTILE_PORTABLE RandomWords draw_noise(DrawKey key, std::uint32_t pair) {
  return draw(key.seed, Purpose::elastic_noise, key.epoch, key.sample, pair);
}

/// Tap `offset` of the Gaussian, before the taps are made to sum to 1.
PERCEPTILE_PORTABLE float gaussian(float sigma, int offset) {
  return expf(-static_cast<float>(offset * offset) / (2 * sigma * sigma));
}

/// One axis (0 for x, 1 for y) of an image's smoothed noise, [height, width].
inline std::vector<float> elastic_field(DrawKey key, float sigma, int axis, int height, int width) {
  const std::size_t pixels = static_cast<std::size_t>(height) * width;
  std::vector<float> field(pixels);
  for (std::size_t i = 0; i < pixels; ++i) {
    const RandomWords words = draw_noise(key, static_cast<std::uint32_t>(i / 2));
    const std::uint32_t word_x = i % 2 == 0 ? words.x : words.z;
    const std::uint32_t word_y = i % 2 == 0 ? words.y : words.w;
    field[i] = signed_uniform(axis == 0 ? word_x : word_y);
  }
  std::vector<double> taps(blur_taps);
  double total = 0;
  for (int tap = 0; tap < blur_taps; ++tap) total += taps[tap] = gaussian(sigma, tap - blur_radius);
  for (const int down : {0, 1}) {
    const std::vector<float> rough = field;
    const Image<float> source{rough.data(), height, width};
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x < width; ++x) {
        double sum = 0;
        for (int offset = -blur_radius; offset <= blur_radius; ++offset) {
          sum += taps[offset + blur_radius] * source.at(y + down * offset, x + (1 - down) * offset);
        }
        field[y * width + x] = static_cast<float>(sum / total);
      }
    }
  }
  return field;
}

/// The net's input for an intensity.
PERCEPTILE_PORTABLE float mapped(const InputMapping& grid, float ink) {
  return grid.scale * ink + grid.offset;
}

/// Pixel (y, x) of the net's input, for an image that is not deformed.
template <typename Source>
PERCEPTILE_PORTABLE float plain_pixel(const Source& image, const InputMapping& grid, int y, int x) {
  const Point from = Resize::of(image.height, image.width, grid).in_image(Point::of(y, x));
  return mapped(grid, interpolate(grid.interpolation, image, from));
}

/// The same for one that is. `image` has its stroke varied already, and `field` is the smoothed noise at
/// (y, x).
template <typename Source>
PERCEPTILE_PORTABLE float warped_pixel(const Source& image, const InputMapping& grid, const Warp& warp, int y,
                                       int x, Point field) {
  const Point from =
      Resize::of(image.height, image.width, grid).in_image(warp.moved(grid, Point::of(y, x), field));
  return mapped(grid, warp.shaded(interpolate(grid.interpolation, image, from), y * grid.width + x));
}

/// Writes one image's input, [grid.height, grid.width].
template <typename Pixel>
void deform(const Image<Pixel>& image, const InputMapping& grid, const Deformation& limits, DrawKey key,
            bool narrow, float* input) {
  const int pixels = grid.height * grid.width;
  if (!limits.enabled) {
    for (int i = 0; i < pixels; ++i) input[i] = plain_pixel(image, grid, i / grid.width, i % grid.width);
    return;
  }
  const Warp warp = draw_warp(limits, key, narrow);
  const StrokedImage<Pixel> source{image, warp.stroke};
  const std::vector<float> field_x = elastic_field(key, warp.sigma, 0, grid.height, grid.width);
  const std::vector<float> field_y = elastic_field(key, warp.sigma, 1, grid.height, grid.width);
  for (int i = 0; i < pixels; ++i)
    input[i] = warped_pixel(source, grid, warp, i / grid.width, i % grid.width, {field_y[i], field_x[i]});
}

}  // namespace perceptile::reference
