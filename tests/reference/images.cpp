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

/// OpenCV rounds a look-up to 1/32 of a pixel. Four exact look-ups at whole pixels avoid that.
Picture remapped(const Picture& source, const Picture& map_x, const Picture& map_y) {
  Picture left = map_x.clone();
  Picture top = map_y.clone();
  for (float& x : left) x = std::floor(x);
  for (float& y : top) y = std::floor(y);
  const auto corner = [&](double dy, double dx) {
    Picture values;
    cv::remap(source, values, left + dx, top + dy, cv::INTER_NEAREST, cv::BORDER_CONSTANT);
    return values;
  };
  const auto between = [](const Picture& from, const Picture& to, const cv::Mat& share) {
    return Picture(from + share.mul(to - from));
  };
  Picture exact = between(between(corner(0, 0), corner(0, 1), map_x - left),
                          between(corner(1, 0), corner(1, 1), map_x - left), map_y - top);
  Picture rounded;
  cv::remap(source, rounded, map_x, map_y, cv::INTER_LINEAR, cv::BORDER_CONSTANT);
  CHECK(max_error(pixels_of(exact), pixels_of(rounded)) <= 1.0 / 32);
  return exact;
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

Picture opencv_resized(const Picture& source, cv::Size size) {
  Picture map_x(size);
  Picture map_y(size);
  for (int y = 0; y < size.height; ++y) {
    for (int x = 0; x < size.width; ++x) {
      map_x(y, x) = static_cast<float>((source.cols - 1) / 2.0 +
                                       (x - (size.width - 1) / 2.0) * source.cols / size.width);
      map_y(y, x) = static_cast<float>((source.rows - 1) / 2.0 +
                                       (y - (size.height - 1) / 2.0) * source.rows / size.height);
    }
  }
  return remapped(source, map_x, map_y);
}

Picture opencv_deformed(const Picture& image, const Warp& warp, DrawKey key) {
  Picture extreme;
  if (warp.stroke > 0) {
    cv::dilate(image, extreme, cv::Mat1b::ones(3, 3), {1, 1}, 1, cv::BORDER_CONSTANT, 0);
  } else {
    cv::erode(image, extreme, cv::Mat1b::ones(2, 2), {0, 0}, 1, cv::BORDER_CONSTANT, 0);
  }
  const Picture stroked(image + std::abs(warp.stroke) * (extreme - image));

  Picture map_x(warp.alpha * opencv_field(key, warp.sigma, 0, image.size()));
  Picture map_y(warp.alpha * opencv_field(key, warp.sigma, 1, image.size()));
  const cv::Vec2f centre(static_cast<float>(image.cols - 1) / 2, static_cast<float>(image.rows - 1) / 2);
  const cv::Matx22f matrix(warp.xx, warp.xy, warp.yx, warp.yy);
  for (int y = 0; y < image.rows; ++y) {
    for (int x = 0; x < image.cols; ++x) {
      const cv::Vec2f from = centre + matrix * (cv::Vec2f(cv::Vec2i(x, y)) - centre);
      map_x(y, x) += from[0] + warp.shift_x;
      map_y(y, x) += from[1] + warp.shift_y;
    }
  }
  return remapped(stroked, map_x, map_y);
}

TEST_CASE("the elastic field is OpenCV's Gaussian blur of the noise") {
  const cv::Size size = GENERATE(cv::Size(29, 29), cv::Size(40, 7));
  const int axis = GENERATE(0, 1);
  const DrawKey key{5, 6, 7};
  CHECK(max_error(elastic_field(key, 5.5F, axis, size.height, size.width),
                  pixels_of(opencv_field(key, 5.5F, axis, size))) <= 1e-6);
}

TEST_CASE("a deformed image is what OpenCV's morphology and remap give") {
  const InputMapping grid =
      GENERATE(InputMapping{}, InputMapping{.height = 20, .width = 33, .scale = 1.7F, .offset = 0.5F});
  const Deformation limits = GENERATE(Deformation{.enabled = false}, Deformation{},
                                      Deformation{.shear = 15, .shift = 1, .stroke = 0.6F});
  std::vector<float> pixels = test::random_values(std::size_t{28} * 26, 1, 0, 1);
  const Picture resized = opencv_resized(Picture(28, 26, pixels.data()), {grid.width, grid.height});

  for (std::uint32_t sample = 0; sample < 8; ++sample) {
    const DrawKey key{11, 2, sample};
    std::vector<float> input(resized.total());
    deform(Image<float>{pixels.data(), 28, 26}, grid, limits, key, false, input.data());
    const Picture expected =
        limits.enabled ? opencv_deformed(resized, draw_warp(limits, key, false), key) : resized;
    CHECK(max_error(input, pixels_of(Picture(grid.scale * expected + grid.offset))) <= 5e-5);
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
