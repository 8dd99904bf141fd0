#include "io/ink_levels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <span>
#include <type_traits>
#include <utility>

#include "model/pixels.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

constexpr InkLevels byte_levels{0, 255};

/// The least and the greatest of some values.
struct Span {
  float low = HUGE_VALF;
  float high = -HUGE_VALF;

  /// Resampling overshoots a range by a few percent.
  [[nodiscard]] float slack(InkLevels levels) const {
    return 0.1F * std::min(levels.ink - levels.background, high - low);
  }
  [[nodiscard]] bool is_within(InkLevels levels) const {
    return low >= levels.background - slack(levels) && high <= levels.ink + slack(levels);
  }
  /// A background well above a negative one is another scale's, such as -0.5 to 0.5.
  [[nodiscard]] bool fills(InkLevels levels) const {
    return is_within(levels) && 4 * (high - levels.background) >= levels.ink - levels.background &&
           (levels.background >= 0 || low <= levels.background + slack(levels) / 2);
  }
};

/// The value that `strays` others go beyond. There are at most three of those.
template <typename Value>
float extreme(std::span<const Value> picture, std::size_t strays, auto beyond) {
  std::array<Value, 4> kept{};
  std::partial_sort_copy(picture.begin(), picture.end(), kept.begin(), kept.begin() + strays + 1, beyond);
  return kept[strays];
}

/// The scales that a file may be on, the likeliest first.
class Scales {
 public:
  Scales(Span file, PictureSize size, const Reading& reading) {
    const InputFormat* known = reading.pictures;
    if (known != nullptr && known->range) known_ = rising(*known->range);
    // Scenes may be dark, while a subject on a background is never faint.
    const bool scenes =
        known != nullptr && (!known->framing || known->framing->kind == Framing::Kind::whole ||
                             (reading.model != nullptr && !reading.model->framing()));
    may_be_faint_ =
        size.area() < min_picture_area || (scenes && file.is_within(known_.value_or(byte_levels)));
    if (known_) usual_.push_back(*known_);
    usual_.insert(usual_.end(), {{0, 1}, {-1, 1}, byte_levels});
    if (!may_be_faint_) usual_.push_back({0, 16});
  }

  [[nodiscard]] std::optional<InkLevels> filled_by(Span span) const {
    const auto found = std::ranges::find_if(usual_, [&](InkLevels levels) { return span.fills(levels); });
    return found == usual_.end() ? std::nullopt : std::optional(*found);
  }

  [[nodiscard]] std::optional<InkLevels> of_file(Span span) const {
    const std::optional<InkLevels> filled = filled_by(span);
    const bool percent_or_7_bits = filled == byte_levels && (span.high == 100 || span.high == 127);
    if (filled && (may_be_faint_ || !percent_or_7_bits)) return filled;
    const auto usual = PixelRange(std::array{span.low, span.high}).usual_levels();
    if (usual && !may_be_faint_ && span.low >= 0 && span.high > span.low) return InkLevels{0, span.high};
    const bool swapped_bytes = std::fpclassify(span.high) == FP_SUBNORMAL;
    return known_ && span.is_within(*known_) && !swapped_bytes ? known_ : usual;
  }

 private:
  std::optional<InkLevels> known_;
  std::vector<InkLevels> usual_;
  bool may_be_faint_;
};

/// For each picture, its values without a few stray ones.
template <typename Value>
std::vector<Span> picture_spans(std::span<const Value> values, std::size_t area) {
  const std::size_t strays = area < min_picture_area ? 0 : area < 256 ? 1 : 3;
  std::vector<Span> spans;
  for (; !values.empty(); values = values.subspan(area)) {
    const std::span<const Value> picture = values.first(area);
    spans.push_back({std::is_same_v<Value, float> ? extreme(picture, strays, std::less()) : 0,
                     extreme(picture, strays, std::greater())});
  }
  return spans;
}

/// The scale of each picture, if each plainly has one and they differ. Otherwise nothing.
std::vector<InkLevels> mixed_scales(const std::vector<Span>& spans, const Scales& scales, InkLevels of_file) {
  std::vector<InkLevels> each;
  for (const Span span : spans) {
    const bool as_file = span.fills(of_file) || span.high <= span.low;
    const std::optional<InkLevels> own = as_file ? of_file : scales.filled_by(span);
    if (!own) return {};
    each.push_back(*own);
  }
  return std::ranges::count(each, of_file) == std::ssize(each) ? std::vector<InkLevels>() : each;
}

/// Clips each picture to its scale, and brings it to the file's.
Split::Pixels scaled_pixels(std::vector<float> values, std::size_t area, InkLevels levels,
                            const std::vector<InkLevels>& mixed, const Reading& reading) {
  const InkLevels to = rising(levels);
  std::size_t clipped = 0;
  for (std::size_t picture = 0; picture < values.size() / area; ++picture) {
    const InkLevels from = mixed.empty() ? to : mixed[picture];
    const std::span<float> pixels = std::span(values).subspan(picture * area, area);
    for (float& value : pixels) {
      const float within = std::clamp(value, from.background, from.ink);
      clipped += within == value ? 0 : 1;
      value = within;
    }
    if (from == to) continue;
    const float factor = (to.ink - to.background) / (from.ink - from.background);
    for (float& value : pixels) value = std::min(to.background + (value - from.background) * factor, to.ink);
  }
  if (clipped > 0) reading.note(fmt::format("clipped {} of its pixels, which lay beyond its range", clipped));
  if (!mixed.empty()) reading.note("its pictures are on several scales, and each was read on its own");
  return to_pixels(std::move(values), levels);
}

template <typename Value>
void set_pictures_of(Samples& samples, PictureSize size, std::vector<Value> values, const Reading& reading) {
  constexpr bool bytes = std::is_same_v<Value, std::uint8_t>;
  if constexpr (!bytes) PixelRange(values).require_finite();
  const std::vector<Span> spans = picture_spans<Value>(values, size.area());
  Span file;
  for (const Span span : spans) file = {std::min(file.low, span.low), std::max(file.high, span.high)};
  if (file.high <= file.low && !values.empty()) {
    const auto [low, high] = std::ranges::minmax(values);
    file = {static_cast<float>(low), static_cast<float>(high)};
  }
  const std::string extent = fmt::format("its pixels run from {:g} to {:g}", file.low, file.high);

  std::optional<InkLevels> levels = reading.options->range;
  std::vector<InkLevels> mixed;
  if (levels) {
    const auto [background, ink] = *levels;
    if (!std::isnormal(255 / (ink - background))) throw Error("--range needs two different, finite levels");
    if (!file.is_within(rising(*levels)))
      throw Error(fmt::format("{}, beyond --range {:g}:{:g}", extent, background, ink));
  } else {
    const Scales scales(file, size, reading);
    levels = scales.of_file(file);
    if (!levels) {
      const float spread = file.high - file.low;
      throw Error(
          fmt::format("{}, not from 0 to 255, 0 to 1 or -1 to 1: give their scale with --range "
                      "BACKGROUND:INK{}",
                      extent, spread > 1e-3F && spread < 1e4F ? "" : ", or check their byte order"));
    }
    if (size.area() >= min_picture_area) mixed = mixed_scales(spans, scales, *levels);
    const bool as_trained =
        reading.pictures != nullptr && reading.pictures->range && rising(*reading.pictures->range) == *levels;
    if (!as_trained && levels->ink != 1 && levels->ink != 255)
      reading.note(fmt::format("{}, so they are read as with --range 0:{:g}", extent, levels->ink));
    if (!file.fills(*levels) && file.high > file.low && size.area() >= min_picture_area)
      reading.note("its pictures are very faint; if full ink is 16, say so with --range 0:16");
  }

  samples.format.height = samples.split.height = size.height;
  samples.format.width = samples.split.width = size.width;
  samples.format.range = levels;
  samples.split.labels.assign(spans.size(), -1);
  if constexpr (!bytes) {
    samples.split.pixels = scaled_pixels(std::move(values), size.area(), *levels, mixed, reading);
  } else if (levels == byte_levels && mixed.empty()) {
    samples.split.pixels = std::move(values);
  } else {
    samples.split.pixels =
        scaled_pixels({values.begin(), values.end()}, size.area(), *levels, mixed, reading);
  }
}

}  // namespace

void set_pictures(Samples& samples, PictureSize size, std::vector<float> values, const Reading& reading) {
  set_pictures_of(samples, size, std::move(values), reading);
}

void set_pictures(Samples& samples, PictureSize size, std::vector<std::uint8_t> values,
                  const Reading& reading) {
  set_pictures_of(samples, size, std::move(values), reading);
}

}  // namespace perceptile
