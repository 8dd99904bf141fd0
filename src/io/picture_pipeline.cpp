#include "io/picture_pipeline.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include "io/ink_levels.hpp"
#include "io/pictures/decode.hpp"
#include "io/words.hpp"
#include "model/pixels.hpp"
#include "perceptile/error.hpp"
#include "util/files.hpp"

namespace perceptile {
namespace {

namespace fs = std::filesystem;
using Bytes = std::vector<std::uint8_t>;
using Kind = Framing::Kind;

/// A larger picture is averaged down to `shrunk_side`: sampling it for the net's grid would miss thin
/// strokes.
constexpr int largest_kept_side = 128;
constexpr int shrunk_side = 56;

/// Each new pixel is the mean of the old ones that it touches.
Picture averaged(Picture old, PictureSize size) {
  if (old.height == size.height && old.width == size.width) return old;
  const auto span_of = [](std::int64_t index, std::int64_t from, std::int64_t to) {
    return std::pair(index * from / to, ((index + 1) * from + to - 1) / to);
  };
  Picture result{size.height, size.width, 1, {}};
  for (int y = 0; y < size.height; ++y) {
    const auto [top, bottom] = span_of(y, old.height, size.height);
    for (int x = 0; x < size.width; ++x) {
      const auto [left, right] = span_of(x, old.width, size.width);
      std::int64_t sum = 0;
      for (std::int64_t row = top; row < bottom; ++row) {
        for (std::int64_t column = left; column < right; ++column)
          sum += old.pixels[row * old.width + column];
      }
      const std::int64_t count = (bottom - top) * (right - left);
      result.pixels.push_back(static_cast<std::uint8_t>((sum + count / 2) / count));
    }
  }
  return result;
}

PictureSize kept_size(const Picture& picture) {
  const int longer = std::max(picture.height, picture.width);
  if (longer <= largest_kept_side) return {picture.height, picture.width};
  const auto shrunk = [&](std::int64_t side) {
    return std::max(1, static_cast<int>(side * shrunk_side / longer));
  };
  return {shrunk(picture.height), shrunk(picture.width)};
}

PictureSize max_common_size(const std::vector<Picture>& pictures) {
  std::map<std::pair<int, int>, std::size_t> count_of;
  for (const Picture& picture : pictures) ++count_of[{picture.height, picture.width}];
  const auto best = std::ranges::max_element(
      count_of, {}, [](const auto& entry) { return std::pair(entry.second, entry.first); });
  return {best->first.first, best->first.second};
}

/// The image's own bytes, or else those that it is rounded to in `buffer`.
std::span<const std::uint8_t> grey_levels(const Split& images, std::size_t index, Bytes& buffer) {
  const std::size_t area = PictureSize{images.height, images.width}.area();
  if (const auto* bytes = std::get_if<Bytes>(&images.pixels)) return {&(*bytes)[index * area], area};
  buffer.resize(area);
  std::ranges::transform(std::span(std::get<std::vector<float>>(images.pixels)).subspan(index * area, area),
                         buffer.begin(),
                         [](float level) { return static_cast<std::uint8_t>(std::lrint(255 * level)); });
  return buffer;
}

std::array<int, 4> corners_of(const Split& images, std::size_t index) {
  const std::size_t width = images.width;
  const std::size_t area = images.height * width;
  const auto corners = [&]<typename Pixel>(const std::vector<Pixel>& pixels) {
    const auto at = [&](std::size_t place) {
      return static_cast<int>(pixels[index * area + place] * (std::is_same_v<Pixel, float> ? 255 : 1));
    };
    return std::array{at(0), at(width - 1), at(area - width), at(area - 1)};
  };
  return std::visit(corners, images.pixels);
}

/// Counts the corners that are nearer to the picture's lightest level than to its darkest. A flat picture
/// file is judged by its level. A flat row counts as unclear, since its level may be all that it says.
int light_corners(const Split& images, std::size_t index, bool picture_files) {
  const std::array<int, 4> corners = corners_of(images, index);
  if (std::ranges::max(corners) == 0) return 0;
  Bytes buffer;
  const auto [darkest, lightest] = std::ranges::minmax(grey_levels(images, index, buffer));
  if (darkest == lightest && !picture_files) return 2;
  const int middle = darkest == lightest ? 127 : (darkest + lightest) / 2;
  return static_cast<int>(std::ranges::count_if(corners, [&](int level) { return level > middle; }));
}

void invert(Split& images, const std::vector<std::size_t>& indices) {
  const std::size_t area = PictureSize{images.height, images.width}.area();
  const auto invert_all = [&]<typename Pixel>(std::vector<Pixel>& pixels) {
    constexpr Pixel full = std::is_same_v<Pixel, float> ? 1 : 255;
    for (const std::size_t index : indices) {
      for (Pixel& level : std::span(pixels).subspan(index * area, area)) level = full - level;
    }
  };
  std::visit(invert_all, images.pixels);
}

/// Inverts the pictures that are on light paper, unless they are scenes with no plain background.
void darken_backgrounds(Samples& samples, const Reading& reading) {
  Split& split = samples.split;
  const InputFormat* known = reading.pictures;
  const bool files = samples.format.picture_files;
  bool decided = files && reading.options->dark_background.has_value();
  bool scenes = decided && reading.options->dark_background == false;
  std::vector<int> corners(split.count());
  std::size_t all_corners = 0;
  for (std::size_t i = 0; i < split.count(); ++i) all_corners += corners[i] = light_corners(split, i, files);
  bool on_paper = all_corners > 2 * split.count();
  if (known != nullptr && known->range && known->framing) {
    decided = true;
    scenes = known->framing->kind == Kind::whole;
    if (files || scenes) on_paper = known->range != rising(*known->range);
  } else if (scenes) {
    return;
  }
  // A picture whose background is unclear is treated as most of the others are.
  const int enough = scenes ? (on_paper ? 0 : 5) : (on_paper ? 1 : 4);
  std::vector<std::size_t> light;
  for (std::size_t i = 0; i < split.count(); ++i) {
    if (corners[i] >= enough) light.push_back(i);
  }
  Split darkened = light.empty() ? Split{} : split;
  invert(darkened, light);
  if (!decided && (light.empty() || measure_framing(darkened).kind == Kind::whole)) return;
  InkLevels& range = samples.format.range.value();
  if (!light.empty()) {
    split = std::move(darkened);
    reading.note(
        fmt::format("inverted {} of {} pictures, which were dark on light; --range {:g}:{:g} keeps them",
                    light.size(), split.count(), range.background, range.ink));
  }
  if (on_paper) std::swap(range.background, range.ink);
}

Bytes pixels_of(const std::optional<Split>& framed, const Framing& framing) {
  return framed ? std::get<Bytes>(framed->pixels) : Bytes(PictureSize{framing.height, framing.width}.area());
}

/// The rows whose background the training images had not. Such rows are photos.
std::vector<std::size_t> rows_on_paper(const Split& rows, const Framing& framing) {
  const int lightest_background = framing.kind == Kind::plain ? 127 : 24;
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < rows.count() && framing.kind != Kind::whole; ++i) {
    if (std::ranges::min(corners_of(rows, i)) > lightest_background) found.push_back(i);
  }
  return found;
}

/// Frames the `photos`, or all the rows if those are most of them.
void frame_rows(Split& rows, const std::vector<std::size_t>& photos, Framing framing,
                const Reading& reading) {
  if (photos.empty()) return;
  const bool all = photos.size() > rows.count() / 2;
  if (!all) std::tie(framing.height, framing.width) = std::pair(rows.height, rows.width);
  Bytes pixels;
  Bytes buffer;
  for (std::size_t i = 0; i < rows.count(); ++i) {
    const std::span<const std::uint8_t> levels = grey_levels(rows, i, buffer);
    const auto framed = [&] {
      return pixels_of(frame_picture(levels, rows.height, rows.width, framing), framing);
    };
    const Bytes image = all || std::ranges::binary_search(photos, i)
                            ? naming(fmt::format("{}: row {}", reading.file, i + 1), framed)
                            : Bytes(levels.begin(), levels.end());
    pixels.insert(pixels.end(), image.begin(), image.end());
  }
  std::tie(rows.height, rows.width, rows.pixels) =
      std::tuple(framing.height, framing.width, std::move(pixels));
}

/// A picture as the `known` training pictures were: resized if it is of their kind, and otherwise framed.
Picture fitted_picture(const fs::path& file, const InputFormat& known) {
  const Framing& framing = known.framing.value();
  if (known.picture_files) {
    PictureSize size{framing.height, framing.width};
    if (known.transposed == true) std::swap(size.height, size.width);
    Picture picture = read_picture(file);
    const PictureSize first = known.height > 0 ? size : kept_size(picture);
    if (framing.kind == Kind::plain || framing.kind == Kind::whole || kept_size(picture) == size)
      return averaged(averaged(std::move(picture), first), size);
  }
  return {framing.height, framing.width, 1, pixels_of(frame_picture(file, framing), framing)};
}

std::vector<Picture> read_each(std::span<const fs::path> files, auto read) {
  constexpr std::size_t max_named = 50;
  std::vector<Picture> pictures;
  std::vector<std::string> failures;
  for (const fs::path& file : files) {
    try {
      pictures.push_back(read(file));
    } catch (const Error& error) {
      failures.emplace_back(error.what());
    }
  }
  if (failures.empty()) return pictures;
  if (failures.size() == 1) throw Error(failures[0]);
  const std::span named(failures.data(), std::min(failures.size(), max_named));
  throw Error(fmt::format("{} pictures cannot be read: {}{}", failures.size(), fmt::join(named, "; "),
                          failures.size() > max_named ? "; and more" : ""));
}

/// A picture file runs from 0 to 255, unless it is like training pictures that did not.
InkLevels picture_levels(const Bytes& pixels, const InputFormat* known) {
  const auto high = static_cast<float>(std::ranges::max(pixels));
  if (known == nullptr) return {0, high <= 1 ? 1.0F : 255.0F};
  const InkLevels trained = rising(known->range.value_or(InkLevels{}));
  return known->picture_files && high <= trained.ink ? trained : InkLevels{};
}

}  // namespace

Samples read_pictures(std::span<const fs::path> files, const Reading& reading) {
  const LoadOptions& options = *reading.options;
  const InputFormat* known =
      reading.pictures != nullptr && reading.pictures->framing ? reading.pictures : nullptr;
  const std::optional<PictureSize> wanted = parse_picture_size(options.shape);
  std::vector<PictureSize> kept;
  bool resized = false;
  std::vector<Picture> pictures = read_each(files, [&](const fs::path& file) {
    if (known != nullptr) return fitted_picture(file, *known);
    Picture picture = read_picture(file);
    kept.push_back(kept_size(picture));
    resized |= kept.back().area() != picture.pixels.size();
    return averaged(std::move(picture), wanted.value_or(kept.back()));
  });
  const PictureSize size = max_common_size(pictures);
  const bool of_one_size = std::ranges::count(kept, size) == std::ssize(kept);
  if (!wanted && (resized || !of_one_size))
    reading.note(
        fmt::format("resized the pictures to {}x{}; --shape gives another size", size.height, size.width));
  Bytes pixels;
  pixels.reserve(pictures.size() * size.area());
  for (Picture& picture : pictures) {
    const Picture fitted = averaged(std::move(picture), size);
    pixels.insert(pixels.end(), fitted.pixels.begin(), fitted.pixels.end());
  }

  Samples samples;
  InputFormat& format = samples.format;
  const bool framed = known != nullptr && !known->picture_files;
  const LoadOptions levels{.range =
                               options.range && !framed ? *options.range : picture_levels(pixels, known)};
  set_pictures(samples, size, std::move(pixels), {&levels});
  format.picture_files = true;
  if (!framed && !options.range) darken_backgrounds(samples, reading);
  format.transposed =
      options.transposed || known == nullptr || framed ? options.transposed : known->transposed;
  if (format.transposed == true) transpose_images(samples.split);

  if (known != nullptr) {
    format = *known;
    if (framed && format.height == 0)
      std::tie(format.height, format.width) = std::pair(size.height, size.width);
    return samples;
  }
  if (!wanted) format.height = format.width = 0;
  Framing& framing = format.framing.emplace(measure_framing(samples.split));
  // Later pictures are framed unless they have these pictures' size, so only one size can stand for them.
  const bool as_stored = of_one_size && format.transposed != true && rising(*format.range) == InkLevels{};
  if (!as_stored && framing.kind != Kind::whole) framing.kind = Kind::plain;
  return samples;
}

void fit_rows(Samples& samples, const fs::path& file, const Reading& reading) {
  Split& split = samples.split;
  InputFormat& format = samples.format;
  const InputFormat* known = reading.pictures;
  const bool one_picture = std::exchange(format.picture_files, false);
  format.transposed = reading.options->transposed;
  if (!format.transposed && known != nullptr && known->transposed) {
    format.transposed = known->transposed;
    if (*known->transposed)
      reading.note("turned upright, as the training images were; --transposed no keeps them");
  } else if (!format.transposed && std::ranges::count(words_in(file.filename()), "emnist") > 0) {
    format.transposed = true;
    reading.note("turned upright, since EMNIST stores its images transposed; --transposed no keeps them");
  }
  if (format.transposed == true) transpose_images(split);

  const bool large = PictureSize{split.height, split.width}.area() >= min_picture_area;
  if (!reading.options->range && known != nullptr && !known->range) {
    format.range.reset();  // without a range, a model does not say which polarity it learnt
  } else if (!reading.options->range &&
             (large || (known != nullptr && known->range != rising(*known->range)))) {
    darken_backgrounds(samples, reading);
  }
  format.framing = known != nullptr ? known->framing : std::nullopt;
  if (known == nullptr && large) format.framing = measure_framing(split);
  if (!format.framing) return;
  const Framing& framing = *format.framing;
  // Below this side, strokes are too coarse to be found and redrawn.
  constexpr int min_writing_side = 16;
  const bool is_writing =
      framing.kind == Kind::strokes && std::min(split.height, split.width) >= min_writing_side;
  if (one_picture && (is_writing || split.height != framing.height || split.width != framing.width))
    return frame_rows(split, {0}, framing, reading);
  const std::vector<std::size_t> photos = rows_on_paper(split, framing);
  frame_rows(split, photos, framing, reading);
  if (!photos.empty())
    reading.note(
        fmt::format("the background of {} of its rows is not 0, so they are read as photos", photos.size()));
}

bool is_flat(const Split& images, std::size_t index) {
  Bytes buffer;
  const std::span<const std::uint8_t> levels = grey_levels(images, index, buffer);
  return std::ranges::adjacent_find(levels, std::not_equal_to()) == levels.end();
}

}  // namespace perceptile
