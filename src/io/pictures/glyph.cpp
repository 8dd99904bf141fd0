#include "io/pictures/glyph.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "io/pictures/ink.hpp"
#include "io/pictures/ruling.hpp"
#include "perceptile/error.hpp"

namespace perceptile::pictures {
namespace {

/// Pictures are worked on with their longer side in this range.
constexpr int smallest_side = 160;
constexpr int largest_side = 720;
/// Ink that is fainter than this, out of 255, is a crease, or writing on the other side.
constexpr int faintest_ink = 14;
/// In the picture's own pixels.
constexpr double smallest_glyph = 5;

/// A connected patch of ink.
struct Piece {
  cv::Rect box;
  int area = 0;
  double strength = 0;  ///< the mean
  bool at_edge = false;
  bool chosen = false;

  [[nodiscard]] int extent() const { return longer_side(box.size()); }
  [[nodiscard]] bool is_dot() const { return area > 0.45 * extent() * extent(); }
};

/// Each stroke is cut at half its own height, so that a faint one is kept and a blurred one does not swell.
cv::Mat stroke_mask(const Ink& ink, int peak) {
  const int radius = cvCeil(stroke_width(ink.strength > peak / 2.0));
  cv::Mat nearby_peak;
  cv::dilate(ink.strength, nearby_peak, square(radius));
  return ink.strength > cv::max(nearby_peak * 0.5, std::max(ink.noise, 0.22 * peak));
}

class Pieces {
 public:
  Pieces(const cv::Mat& mask, const cv::Mat& strength) {
    cv::Mat stats, centres;
    pieces_.resize(cv::connectedComponentsWithStats(mask, labels_, stats, centres) - 1);
    for (int i = 0; i < std::ssize(pieces_); ++i) {
      const int* row = stats.ptr<int>(i + 1);
      Piece& piece = pieces_[i];
      piece.box = {row[cv::CC_STAT_LEFT], row[cv::CC_STAT_TOP], row[cv::CC_STAT_WIDTH],
                   row[cv::CC_STAT_HEIGHT]};
      piece.area = row[cv::CC_STAT_AREA];
      piece.at_edge = (piece.box & grown(all_of(mask), -1)) != piece.box;
    }
    for_each_pixel([&](std::size_t i, cv::Point at) {
      pieces_[i].strength += static_cast<double>(strength.at<uchar>(at)) / pieces_[i].area;
    });
  }

  /// The likeliest piece and those that belong with it.
  cv::Mat glyph() {
    cv::Mat mask = cv::Mat::zeros(labels_.size(), CV_8U);
    if (pieces_.empty()) return mask;
    Piece& main = *std::ranges::max_element(pieces_, {}, [&](const Piece& piece) { return promise(piece); });
    main.chosen = true;
    // Each round may bridge one more gap of a broken stroke.
    constexpr int max_rounds = 12;
    for (int round = 0; round < max_rounds; ++round) {
      for_each_pixel([&](std::size_t i, cv::Point at) { mask.at<uchar>(at) = pieces_[i].chosen ? 255 : 0; });
      if (!choose_neighbours(mask, main)) break;
    }
    return mask;
  }

  /// Whether `glyph` found a character that has another beside it, or two that are close together.
  [[nodiscard]] bool has_several() const {
    cv::Rect glyph;
    for (const Piece& piece : pieces_) glyph |= piece.chosen ? piece.box : cv::Rect();
    const auto by_promise = [&](const Piece& piece) { return promise(piece); };
    const auto main = std::ranges::max_element(pieces_, {}, by_promise);
    return std::ranges::any_of(pieces_, [&](const Piece& piece) {
      if (&piece == &*main || piece.is_dot() || piece.strength < 0.6 * main->strength) return false;
      const cv::Rect own = piece.chosen ? main->box : glyph;
      const cv::Rect both = own | piece.box;
      const int across = both.width - own.width - piece.box.width;
      const int down = both.height - own.height - piece.box.height;
      const auto [shorter, taller] = std::minmax(own.height, piece.box.height);
      // A detached stroke is shorter than its character, or reaches over or under the rest of it.
      if (piece.chosen) return shorter >= 0.8 * glyph.height && across > 0.05 * taller;
      // A crease or the sheet's edge runs out of the picture.
      const bool clutter = piece.at_edge && !main->at_edge;
      const bool in_line = across > -0.3 * taller ? down < -0.5 * shorter : down > 0;
      return !clutter && in_line && shorter >= 0.6 * taller && std::max(across, down) <= 3 * taller;
    });
  }

 private:
  void for_each_pixel(auto visit) const {
    for (int y = 0; y < labels_.rows; ++y) {
      for (int x = 0; x < labels_.cols; ++x) {
        if (const int label = labels_.at<int>(y, x)) visit(label - 1, cv::Point(x, y));
      }
    }
  }

  /// The subject is usually near the centre, and is seldom cut off by the edge.
  [[nodiscard]] double promise(const Piece& piece) const {
    const cv::Point2d centre = cv::Point2d(piece.box.tl() + piece.box.br()) / 2;
    const double off_centre = std::hypot(centre.x / labels_.cols - 0.5, centre.y / labels_.rows - 0.5);
    const double size = piece.box.height + 0.3 * std::min(piece.box.width, piece.box.height);
    return size * piece.strength * (1 - off_centre) * (piece.at_edge ? 0.3 : 1) * (piece.is_dot() ? 0.3 : 1);
  }

  bool choose_neighbours(const cv::Mat& mask, const Piece& main) {
    const cv::Mat distance = distance_to(mask);
    std::vector<float> gaps(pieces_.size(), std::numeric_limits<float>::max());
    for_each_pixel([&](std::size_t i, cv::Point at) { gaps[i] = std::min(gaps[i], distance.at<float>(at)); });

    const cv::Rect box = cv::boundingRect(mask);
    const double extent = longer_side(box.size());
    const double pen = stroke_width(mask);
    bool any = false;
    for (std::size_t i = 0; i < pieces_.size(); ++i) {
      Piece& piece = pieces_[i];
      if (piece.chosen || piece.area < 0.5 * pen * pen) continue;
      const cv::Rect both = box | piece.box;
      const bool cut_off = piece.at_edge && !main.at_edge;
      const bool same_stroke = gaps[i] <= pen && piece.strength >= 0.8 * main.strength;
      if (cut_off && !same_stroke && longer_side(both.size()) > 1.3 * extent) continue;
      const bool broken_off = gaps[i] <= std::max(0.08 * extent, 1.5 * pen);
      // A piece may be detached, as the bar of a 5 often is. A neighbouring character would make the whole
      // too wide.
      const bool detached_stroke = !cut_off && gaps[i] <= 0.3 * extent && piece.extent() >= 0.2 * extent &&
                                   piece.strength >= 0.6 * main.strength &&
                                   both.width <= std::max(1.25 * both.height, 1.1 * box.width);
      piece.chosen = broken_off || detached_stroke;
      any = any || piece.chosen;
    }
    return any;
  }

  cv::Mat labels_;
  std::vector<Piece> pieces_;
};

struct Sighting {
  cv::Mat mask;  ///< cropped to the glyph
  cv::Rect box;  ///< in the picture's own pixels
  double scale = 1;
  bool several = false;
};

Sighting look(const cv::Mat& picture, Strips strips) {
  const int side = longer_side(picture.size());
  const double scale = static_cast<double>(std::clamp(side, smallest_side, largest_side)) / side;
  Ink ink = lift_ink(scaled(picture, scale), strips);
  const auto is_blank = [&] { return ink.peak() < std::max<double>(faintest_ink, 1.6 * ink.noise); };
  if (ink.pen == 0 || is_blank()) return {};
  remove_ruling(ink);
  if (is_blank()) return {};

  Pieces pieces(stroke_mask(ink, ink.peak()), ink.strength);
  const cv::Mat mask = pieces.glyph();
  const cv::Rect box = cv::boundingRect(mask);
  const int extent = longer_side(box.size());
  if (extent < smallest_glyph * scale) return {};
  return {mask(box), cv::Rect(cv::Point2d(box.tl()) / scale, cv::Point2d(box.br()) / scale), scale,
          pieces.has_several()};
}

/// If the glyph comes near a side, one of its strokes may lie along it.
Sighting look(const cv::Mat& picture) {
  Sighting first = look(picture, Strips::table_or_shadow);
  const int extent = longer_side(first.box.size());
  const cv::Rect reach = grown(first.box, extent / 3);
  if (first.mask.empty() || (reach & all_of(picture)) == reach) return first;
  const Sighting second = look(picture, Strips::strokes);
  const bool same_glyph = (first.box & second.box).area() > first.box.area() / 2;
  // A table top or a shadow that has joined the glyph would make its strokes wider.
  const bool same_pen = stroke_width(second.mask) < 1.5 * stroke_width(first.mask);
  return same_glyph && same_pen ? second : first;
}

/// A straight 1 that was cropped to its ink shows little or no paper. Returns its mask, or else nothing.
cv::Mat cropped_stroke(const cv::Mat& picture) {
  if (picture.rows < 3 * picture.cols || picture.rows < 2 * smallest_glyph) return {};
  cv::Mat grey = picture;
  if (picture.channels() == 3) cv::cvtColor(picture, grey, cv::COLOR_RGB2GRAY);
  const cv::Mat spine = grey(cv::Rect(grey.cols / 2, grey.rows / 8, 1, grey.rows * 3 / 4));
  cv::Mat unlike_ink;
  cv::absdiff(grey, quantile(spine, 0.5), unlike_ink);
  const cv::Mat mask = unlike_ink <= std::max(24, quantile(unlike_ink, 1) / 2);
  const bool unbroken =
      cv::countNonZero(mask(cv::Rect(grey.cols / 2, grey.rows / 8, 1, spine.rows))) == spine.rows;
  const bool fills = 2 * static_cast<std::size_t>(cv::countNonZero(mask)) > mask.total();
  return unbroken && fills ? mask(cv::boundingRect(mask)) : cv::Mat();
}

}  // namespace

cv::Mat find_glyph(const cv::Mat& picture) {
  if (cv::Mat stroke = cropped_stroke(picture); !stroke.empty()) return stroke;
  Sighting sighting = look(picture);
  if (sighting.mask.empty()) return {};
  // A small glyph in a large picture is searched for again at full resolution.
  const int extent = longer_side(sighting.box.size());
  if (sighting.scale != 1 && extent * 6 < longer_side(picture.size())) {
    Sighting closer = look(picture(grown(sighting.box, extent) & all_of(picture)));
    closer.several |= sighting.several;
    if (!closer.mask.empty()) sighting = std::move(closer);
  }
  const bool is_speck = extent * 10 < longer_side(picture.size()) &&
                        longer_side(sighting.mask.size()) < 4 * stroke_width(sighting.mask);
  if (is_speck) return {};
  if (sighting.several) throw Error("it holds several characters: crop it to one");
  return sighting.mask;
}

}  // namespace perceptile::pictures
