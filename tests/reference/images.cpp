// The random draws, and the deformation against OpenCV.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <opencv2/imgproc.hpp>
#include <vector>

#include "reference/deform.hpp"
#include "support/catch.hpp"
#include "support/numeric.hpp"

namespace perceptile::reference {
namespace {

using test::max_error;

TEST_CASE("Philox gives the known answers of Random123") {
  using Words = std::array<std::uint32_t, 4>;
  const auto words = [](RandomWords w) { return Words{w.x, w.y, w.z, w.w}; };
  CHECK(words(philox({0, 0, 0, 0}, 0)) == Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
  CHECK(words(philox({~0U, ~0U, ~0U, ~0U}, ~std::uint64_t{0})) ==
        Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd});
  CHECK(words(philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 0x299f31d0a4093822)) ==
        Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1});
}

TEST_CASE("uniform draws include their lower end and not their upper") {
  CHECK(unit_uniform(0) == 0);
  CHECK(unit_uniform(~0U) < 1);
  CHECK(signed_uniform(0) == -1);
  CHECK(signed_uniform(~0U) < 1);
}

std::vector<std::uint32_t> order(std::uint64_t seed, std::uint32_t epoch, std::uint32_t count) {
  std::vector<std::uint32_t> samples(count);
  for (std::uint32_t position = 0; position < count; ++position)
    samples[position] = shuffled(seed, epoch, count, position);
  return samples;
}

TEST_CASE("an epoch's order is a permutation") {
  const std::uint32_t count = GENERATE(1U, 2U, 3U, 16U, 17U, 1023U, 4096U, 4097U, 60000U);
  std::vector<std::uint32_t> samples = order(7, 3, count);
  std::ranges::sort(samples);
  std::vector<std::uint32_t> all(count);
  std::iota(all.begin(), all.end(), 0);
  CHECK(max_error(samples, all) <= 0);
}

TEST_CASE("orders are unrelated to the stored one and to those of other epochs and seeds") {
  constexpr std::uint32_t count = 10000;
  const std::vector<std::uint32_t> samples = order(7, 3, count);
  const auto correlation_with = [&](const std::vector<std::uint32_t>& other) {
    double sum = 0;
    for (std::uint32_t i = 0; i < count; ++i) sum += (samples[i] - count / 2.0) * (other[i] - count / 2.0);
    return std::abs(sum) * 12 / std::pow(count, 3);
  };
  std::vector<std::uint32_t> stored(count);
  std::iota(stored.begin(), stored.end(), 0);
  constexpr double four_sigma = 0.04;
  CHECK(correlation_with(stored) <= four_sigma);
  CHECK(correlation_with(order(7, 4, count)) <= four_sigma);
  CHECK(correlation_with(order(8, 3, count)) <= four_sigma);
}

using Picture = cv::Mat1f;

std::vector<float> pixels_of(const Picture& picture) { return {picture.begin(), picture.end()}; }

int flag_of(Interpolation kind) {
  return kind == Interpolation::bicubic ? cv::INTER_CUBIC : cv::INTER_LINEAR;
}

Picture cut(const Picture& picture) { return Picture(cv::min(cv::max(picture, 0), 1)); }

// For ink from 0 to 1: along an axis the cubic's slope is at most 1.5 and its second derivative at most 6,
// which are the sums of the positive weights' derivatives. The sizes of the other axis's weights add up to at
// most 1.375.
constexpr double cubic_slope = 1.5 * 1.375;
constexpr double cubic_curvature = 6 * 1.375;

/// OpenCV rounds a position to this many parts of a pixel.
constexpr float subpixels = 32;

/// cv::remap at the four nearest positions that it does not round, blended. That is exact for a bilinear
/// look-up. For a cubic one, each axis adds an error of up to curvature * spacing^2 / 8.
Picture remapped(const Picture& source, const Picture& map_x, const Picture& map_y, Interpolation kind) {
  Picture left = map_x.clone();
  Picture top = map_y.clone();
  for (float& x : left) x = std::floor(x * subpixels) / subpixels;
  for (float& y : top) y = std::floor(y * subpixels) / subpixels;
  const auto corner = [&](double dy, double dx) {
    Picture values;
    cv::remap(source, values, left + dx / subpixels, top + dy / subpixels, flag_of(kind),
              cv::BORDER_CONSTANT);
    return values;
  };
  const auto between = [](const Picture& from, const Picture& to, const cv::Mat& offset) {
    return Picture(from + offset.mul(to - from, subpixels));
  };
  return cut(between(between(corner(0, 0), corner(0, 1), map_x - left),
                     between(corner(1, 0), corner(1, 1), map_x - left), map_y - top));
}

Picture opencv_field(DrawKey key, float sigma, int axis, cv::Size size) {
  Picture noise(size);
  for (int i = 0; i < size.area(); ++i) {
    const RandomWords words = draw_noise(key, i / 2);
    noise(i) = signed_uniform(std::array{words.x, words.y, words.z, words.w}[2 * (i % 2) + axis]);
  }
  Picture field;
  cv::GaussianBlur(noise, field, {21, 21}, sigma, sigma, cv::BORDER_CONSTANT);
  return field;
}

Picture opencv_stroked(const Picture& image, float stroke) {
  Picture extreme;
  if (stroke > 0) {
    cv::dilate(image, extreme, cv::Mat1b::ones(3, 3), {1, 1}, 1, cv::BORDER_CONSTANT, 0);
  } else {
    cv::erode(image, extreme, cv::Mat1b::ones(2, 2), {0, 0}, 1, cv::BORDER_CONSTANT, 0);
  }
  return Picture(image + std::abs(stroke) * (extreme - image));
}

/// One remap of the source, for the warp on the grid and the resize together.
Picture opencv_deformed(const Picture& image, const InputMapping& grid, const Warp& warp) {
  const cv::Size size(grid.width, grid.height);
  Picture map_x(warp.alpha * opencv_field(warp.key, warp.sigma, 0, size));
  Picture map_y(warp.alpha * opencv_field(warp.key, warp.sigma, 1, size));
  const cv::Matx22d matrix(warp.xx, warp.xy, warp.yx, warp.yy);
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) {
      const cv::Vec2d from = matrix * cv::Vec2d(x - (size.width - 1) / 2.0, y - (size.height - 1) / 2.0) +
                             cv::Vec2d(warp.shift_x + map_x(y, x), warp.shift_y + map_y(y, x));
      map_x(y, x) = static_cast<float>((image.cols - 1) / 2.0 + from[0] * image.cols / size.width);
      map_y(y, x) = static_cast<float>((image.rows - 1) / 2.0 + from[1] * image.rows / size.height);
    }
  }
  return remapped(opencv_stroked(image, warp.stroke), map_x, map_y, grid.interpolation);
}

TEST_CASE("a look-up is what OpenCV's remap gives inside an image and around it") {
  const Interpolation kind = GENERATE(Interpolation::bilinear, Interpolation::bicubic);
  std::vector<float> pixels = test::random_values(std::size_t{5} * 7, 1, 0, 1);
  // Every position that OpenCV does not round, out to 4 pixels from the image.
  Picture map_x(12 * 32, 14 * 32);
  Picture map_y(map_x.size());
  Picture ours(map_x.size());
  for (int y = 0; y < ours.rows; ++y) {
    for (int x = 0; x < ours.cols; ++x) {
      const Point point{static_cast<float>(y) / subpixels - 4, static_cast<float>(x) / subpixels - 4};
      map_y(y, x) = point.y;
      map_x(y, x) = point.x;
      ours(y, x) = interpolate(kind, Image<float>{pixels.data(), 5, 7}, point);
    }
  }
  Picture theirs;
  cv::remap(Picture(5, 7, pixels.data()), theirs, map_x, map_y, flag_of(kind), cv::BORDER_CONSTANT);
  // The weights are exact at these positions. Each side rounds at most 17 times, in a sum of terms whose
  // sizes add up to at most 1.375^2.
  CHECK(max_error(pixels_of(ours), pixels_of(cut(theirs))) <= 2 * 17 * 1.375 * 1.375 * 0x1p-24);
  if (kind == Interpolation::bicubic) CHECK(max_error(pixels_of(theirs), pixels_of(cut(theirs))) >= 0.01);
}

TEST_CASE("a resized image is what OpenCV's resize gives") {
  const Interpolation kind = GENERATE(Interpolation::bilinear, Interpolation::bicubic);
  const cv::Size size = GENERATE(cv::Size(29, 29), cv::Size(33, 20), cv::Size(7, 64));
  std::vector<float> pixels = test::random_values(std::size_t{26} * 24, 1, 0, 1);
  Picture source;  // with a border of background, because cv::resize repeats the edge
  cv::copyMakeBorder(Picture(26, 24, pixels.data()), source, 1, 1, 1, 1, cv::BORDER_CONSTANT, 0);
  const InputMapping grid{
      .height = size.height, .width = size.width, .scale = 1, .offset = 0, .interpolation = kind};
  std::vector<float> ours(size.area());
  deform(Image<float>{source[0], source.rows, source.cols}, grid, {.enabled = false}, {}, false, ours.data());
  Picture theirs;
  cv::resize(source, theirs, size, 0, 0, flag_of(kind));
  // On each axis we round a position below 28 three times, and OpenCV once. The sums' rounding is as above.
  const double roundings = 2 * 4 * 28 * cubic_slope + 2 * 17 * 1.375 * 1.375;
  CHECK(max_error(ours, pixels_of(cut(theirs))) <= roundings * 0x1p-24);
}

TEST_CASE("an image of the grid's own size is not resampled") {
  const Interpolation kind = GENERATE(Interpolation::bilinear, Interpolation::bicubic);
  const std::vector<float> pixels = test::random_values(std::size_t{9} * 11, 1, 0, 1);
  const InputMapping grid{.height = 9, .width = 11, .scale = 1, .offset = 0, .interpolation = kind};
  std::vector<float> input(pixels.size());
  deform(Image<float>{pixels.data(), 9, 11}, grid, {.enabled = false}, {}, false, input.data());
  CHECK(test::same_bits(input, pixels));
}

TEST_CASE("the elastic field is OpenCV's Gaussian blur of the noise") {
  const cv::Size size = GENERATE(cv::Size(29, 29), cv::Size(40, 7));
  const int axis = GENERATE(0, 1);
  const DrawKey key{5, 6, 7};
  CHECK(max_error(elastic_field(key, 5.5F, axis, size.height, size.width),
                  pixels_of(opencv_field(key, 5.5F, axis, size))) <= 1e-6);
}

TEST_CASE("a deformed image is what OpenCV's morphology and one remap give") {
  InputMapping grid =
      GENERATE(InputMapping{}, InputMapping{.height = 20, .width = 33, .scale = 1.7F, .offset = 0.5F});
  grid.interpolation = GENERATE(Interpolation::bilinear, Interpolation::bicubic);
  const Deformation limits = GENERATE(Deformation{.enabled = false}, Deformation{},
                                      Deformation{.shear = 15, .shift = 1, .stroke = 0.6F});
  std::vector<float> pixels = test::random_values(std::size_t{28} * 26, 1, 0, 1);
  constexpr double rounding = 5e-5;
  const double blending = grid.scale * 2 * cubic_curvature / (8 * subpixels * subpixels);
  const double bound =
      grid.interpolation == Interpolation::bicubic ? cubic_slope * rounding + blending : rounding;

  for (std::uint32_t sample = 0; sample < 8; ++sample) {
    const DrawKey key{11, 2, sample};
    std::vector<float> input(static_cast<std::size_t>(grid.height) * grid.width);
    deform(Image<float>{pixels.data(), 28, 26}, grid, limits, key, false, input.data());
    Warp identity{};
    identity.xx = identity.yy = identity.sigma = 1;
    const Picture expected = opencv_deformed(Picture(28, 26, pixels.data()), grid,
                                             limits.enabled ? draw_warp(limits, key, false) : identity);
    CHECK(max_error(input, pixels_of(Picture(grid.scale * expected + grid.offset))) <= bound);
  }
}

TEST_CASE("contrast pushes ink and background apart within their range") {
  const Warp warp = draw_warp({.contrast = 1}, {1, 2, 3}, false);
  REQUIRE((warp.contrast > 0 && warp.contrast < 1));
  CHECK(warp.shaded(0, 0) == 0);
  CHECK(warp.shaded(1, 0) == 1);
  CHECK(std::abs(warp.shaded(0.6F, 0) - (0.6 + 0.2 * warp.contrast)) <= 1e-6);
  CHECK(std::abs(warp.shaded(0.3F, 0) - (0.3 - 0.1 * warp.contrast)) <= 1e-6);
}

TEST_CASE("noise is uniform within its limit and differs from pixel to pixel") {
  const Warp warp = draw_warp({.noise = 0.3F}, {1, 2, 3}, false);
  cv::Mat1f moved(1, 10000);
  for (int pixel = 0; pixel < moved.cols; ++pixel) moved(pixel) = warp.shaded(0.5F, pixel) - 0.5F;
  cv::Scalar mean, deviation;
  cv::meanStdDev(moved, mean, deviation);
  CHECK(cv::norm(moved, cv::NORM_INF) <= 0.3 + 1e-6);
  // Each bound is four standard errors.
  CHECK(std::abs(mean[0]) <= 0.007);
  CHECK(std::abs(deviation[0] - 0.3 / std::sqrt(3)) <= 0.0031);
}

TEST_CASE("the elastic field moves the centre by about 1.2 pixels on each independent axis") {
  constexpr int images = 1000;
  constexpr std::size_t centre = 14 * 29 + 14;
  cv::Vec2d mean;
  cv::Matx22d moments;
  for (std::uint32_t sample = 0; sample < images; ++sample) {
    const DrawKey key{1, 0, sample};
    const Warp warp = draw_warp({}, key, false);
    const cv::Vec2d push(warp.alpha * elastic_field(key, warp.sigma, 0, 29, 29)[centre],
                         warp.alpha * elastic_field(key, warp.sigma, 1, 29, 29)[centre]);
    mean += push / images;
    moments += push * push.t() * (1.0 / images);
  }
  // Each bound is four standard errors.
  for (const int axis : {0, 1}) {
    CHECK(std::abs(mean[axis]) <= 0.15);
    CHECK(std::abs(std::sqrt(moments(axis, axis)) - 1.2) <= 0.11);
  }
  CHECK(std::abs(moments(0, 1)) <= 0.18);
}

TEST_CASE("warps fill the paper's ranges and turn a 1 or a 7 half as far") {
  const bool narrow = GENERATE(false, true);
  constexpr int images = 4000;
  constexpr double degrees = 180 / std::numbers::pi;
  std::vector<double> turns, shears, scales, sigmas, alphas;
  for (std::uint32_t sample = 0; sample < images; ++sample) {
    const Warp warp = draw_warp({}, {1, 0, sample}, narrow);
    if (warp.yx != 0) {
      turns.push_back(std::atan2(warp.yx, warp.yy) * degrees);
    } else {
      shears.push_back(std::atan2(warp.xy, warp.xx) * degrees);
    }
    scales.push_back(1 / std::hypot(warp.yx, warp.yy));
    sigmas.push_back(warp.sigma);
    alphas.push_back(warp.alpha);
  }
  const auto fills = [](const std::vector<double>& values, double low, double high) {
    const auto [least, most] = std::ranges::minmax(values);
    const double slack = 0.03 * (high - low);
    return low <= least && least <= low + slack && high - slack <= most && most <= high;
  };
  const double angle = narrow ? 7.5 : 15;
  CHECK(fills(turns, -angle, angle));
  CHECK(fills(shears, -angle, angle));
  CHECK(fills(scales, 0.8, 1.2));
  CHECK(fills(sigmas, 5, 6));
  CHECK(fills(alphas, 36, 38));
  CHECK(std::abs(static_cast<double>(turns.size()) / images - 0.5) <= 0.032);
  for (int digit = 0; digit < 10; ++digit) CHECK(has_narrow_angle(digit) == (digit % 6 == 1));
}

}  // namespace
}  // namespace perceptile::reference
