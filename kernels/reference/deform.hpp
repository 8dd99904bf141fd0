// From a stored image to a net's input: resize to the grid, vary the stroke, warp, shade, and map the
// intensities. Intensities run from 0 to 1, and everything outside an image is 0.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "perceptile/recipe.hpp"
#include "reference/random.hpp"

namespace perceptile::reference {

/// The elastic field's Gaussian is cut at 21x21 and renormalised.
constexpr int blur_radius = 10;
constexpr int blur_taps = 2 * blur_radius + 1;

PERCEPTILE_PORTABLE float intensity(std::uint8_t pixel) { return static_cast<float>(pixel) * (1.0F / 255); }
PERCEPTILE_PORTABLE float intensity(float pixel) { return pixel; }

template <typename Pixel>
struct Image {
  const Pixel* pixels;
  int height;
  int width;

  [[nodiscard]] PERCEPTILE_PORTABLE float at(int y, int x) const {
    return y >= 0 && y < height && x >= 0 && x < width ? intensity(pixels[y * width + x]) : 0.0F;
  }

  [[nodiscard]] PERCEPTILE_PORTABLE float bilinear(float y, float x) const {
    const float top = floorf(y);
    const float left = floorf(x);
    const int row = static_cast<int>(top);
    const int column = static_cast<int>(left);
    const float upper = at(row, column) + (x - left) * (at(row, column + 1) - at(row, column));
    const float lower = at(row + 1, column) + (x - left) * (at(row + 1, column + 1) - at(row + 1, column));
    return upper + (y - top) * (lower - upper);
  }

  /// Pixel (y, x) of this image resized to `grid`, centre on centre.
  [[nodiscard]] PERCEPTILE_PORTABLE float resized(const InputMapping& grid, int y, int x) const {
    const float step_y = static_cast<float>(height) / static_cast<float>(grid.height);
    const float step_x = static_cast<float>(width) / static_cast<float>(grid.width);
    return bilinear((static_cast<float>(y) + 0.5F) * step_y - 0.5F,
                    (static_cast<float>(x) + 0.5F) * step_x - 0.5F);
  }

  /// Pixel (y, x) blended toward the 3x3 dilation (`stroke` > 0) or the 2x2 erosion (`stroke` < 0).
  [[nodiscard]] PERCEPTILE_PORTABLE float stroked(float stroke, int y, int x) const {
    const float own = at(y, x);
    float extreme = own;
    if (stroke > 0) {
      for (int dy = -1; dy <= 1; ++dy) {
        for (int dx = -1; dx <= 1; ++dx) extreme = fmaxf(extreme, at(y + dy, x + dx));
      }
    } else {
      extreme = fminf(fminf(own, at(y, x + 1)), fminf(at(y + 1, x), at(y + 1, x + 1)));
    }
    return own + fabsf(stroke) * (extreme - own);
  }
};

/// Names one image's draws. `sample` is its index in the split, not its position in the epoch's order.
struct DrawKey {
  std::uint64_t seed;
  std::uint32_t epoch;
  std::uint32_t sample;
};

/// What is drawn once for an image. Output pixel p, measured from the centre, reads the grid at
/// matrix * p + shift + alpha * (the smoothed noise at p).
struct Warp {
  float xx, xy, yx, yy;
  float shift_x, shift_y;
  float sigma, alpha;
  float stroke;
  float contrast, noise;
  DrawKey key;

  /// The intensity of output pixel number `pixel`, with more contrast and with noise.
  [[nodiscard]] PERCEPTILE_PORTABLE float shaded(float ink, int pixel) const {
    constexpr float pivot = 0.4F;
    if (contrast != 0) ink = fminf(fmaxf(ink + contrast * (ink - pivot), 0), 1);
    if (noise == 0) return ink;
    return ink + noise * signed_uniform(draw(key.seed, Purpose::pixel_noise, key.epoch, key.sample, pixel).x);
  }

  [[nodiscard]] PERCEPTILE_PORTABLE float look_up(const Image<float>& grid, int y, int x, float field_y,
                                                  float field_x) const {
    const float centre_y = static_cast<float>(grid.height - 1) / 2;
    const float centre_x = static_cast<float>(grid.width - 1) / 2;
    const float py = static_cast<float>(y) - centre_y;
    const float px = static_cast<float>(x) - centre_x;
    const float ink = grid.bilinear(centre_y + yx * px + yy * py + shift_y + alpha * field_y,
                                    centre_x + xx * px + xy * py + shift_x + alpha * field_x);
    return shaded(ink, y * grid.width + x);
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

/// Writes one image's input, [grid.height, grid.width].
template <typename Pixel>
void deform(const Image<Pixel>& image, const InputMapping& grid, const Deformation& limits, DrawKey key,
            bool narrow, float* input) {
  const auto fill = [&](auto pixel) {
    std::vector<float> plane;
    plane.reserve(static_cast<std::size_t>(grid.height) * grid.width);
    for (int y = 0; y < grid.height; ++y) {
      for (int x = 0; x < grid.width; ++x) plane.push_back(pixel(y, x));
    }
    return plane;
  };
  std::vector<float> plane = fill([&](int y, int x) { return image.resized(grid, y, x); });
  if (limits.enabled) {
    const auto view = [&] { return Image<float>{plane.data(), grid.height, grid.width}; };
    const Warp warp = draw_warp(limits, key, narrow);
    const std::vector<float> field_x = elastic_field(key, warp.sigma, 0, grid.height, grid.width);
    const std::vector<float> field_y = elastic_field(key, warp.sigma, 1, grid.height, grid.width);
    plane = fill([&](int y, int x) { return view().stroked(warp.stroke, y, x); });
    plane = fill([&](int y, int x) {
      return warp.look_up(view(), y, x, field_y[y * grid.width + x], field_x[y * grid.width + x]);
    });
  }
  for (std::size_t i = 0; i < plane.size(); ++i) input[i] = grid.scale * plane[i] + grid.offset;
}

}  // namespace perceptile::reference
