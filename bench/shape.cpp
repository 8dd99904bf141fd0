#include "shape.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <random>
#include <span>

#include "perceptile/error.hpp"
#include "util/files.hpp"

namespace perceptile::bench {
namespace {

constexpr int max_size = 1 << 24;

/// Takes a size from the front of `text`.
int take_size(std::string_view& text) {
  int size = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), size).ptr;
  if (size < 1 || size > max_size)
    throw Error(fmt::format("expected a number from 1 to {} at '{}'", max_size, text));
  text.remove_prefix(end - text.data());
  return size;
}

bool take(std::string_view& text, char sign) {
  const bool found = text.starts_with(sign);
  if (found) text.remove_prefix(1);
  return found;
}

std::vector<int> take_widths(std::string_view& text) {
  std::vector<int> widths{take_size(text)};
  while (take(text, '-')) widths.push_back(take_size(text));
  if (widths.size() < 2) throw Error("a net needs at least two widths");
  return widths;
}

/// Returns `read(text)`, which must take all of it.
auto parse_all(std::string_view text, auto read) {
  return naming(fmt::format("--net {}", text), [&] {
    auto result = read(text);
    if (!text.empty()) throw Error(fmt::format("unexpected '{}'", text));
    return result;
  });
}

}  // namespace

std::vector<int> parse_widths(std::string_view text) { return parse_all(text, take_widths); }

NetShape NetShape::parse(std::string_view text) {
  return parse_all(text, [](std::string_view& rest) {
    NetShape shape;
    if (rest.find('x') < rest.find('-')) {
      shape.image_height = take_size(rest);
      take(rest, 'x');
    }
    shape.widths = take_widths(rest);
    if (std::int64_t{shape.image_height} * shape.widths.front() > max_size)
      throw Error("the images are too large");
    if (shape.has_images()) shape.widths.front() *= shape.image_height;
    if (shape.widths.back() < 2) throw Error("a net needs at least two classes");
    if (!take(rest, '@')) throw Error("the batch is missing, as in 30-100-10@200");
    shape.batch = take_size(rest);
    return shape;
  });
}

std::string NetShape::name() const {
  const std::string inputs =
      has_images() ? fmt::format("{}x{}", image_height, image_width()) : std::to_string(widths.front());
  return fmt::format("{}-{}@{}", inputs, fmt::join(std::span(widths).subspan(1), "-"), batch);
}

std::vector<NetShape> draw_shapes(std::uint64_t seed, int count) {
  // The standard fixes this generator's output, but not that of its distributions.
  std::mt19937_64 generator(seed);
  const auto log_uniform = [&](double low, double high) {
    return static_cast<int>(
        std::lround(low * std::pow(high / low, static_cast<double>(generator()) * 0x1p-64)));
  };
  std::vector<NetShape> shapes(count);
  for (NetShape& shape : shapes) {
    if (generator() % 2 == 0) shape.image_height = log_uniform(4, 64);
    shape.widths = {shape.has_images() ? shape.image_height * shape.image_height : log_uniform(16, 4096)};
    for (auto hidden = generator() % 4 + 1; hidden > 0; --hidden)
      shape.widths.push_back(log_uniform(16, 4096));
    shape.widths.push_back(log_uniform(2, 1000));
    shape.batch = log_uniform(1, 16384);
  }
  return shapes;
}

}  // namespace perceptile::bench
