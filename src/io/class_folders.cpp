#include "io/class_folders.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "io/ink_levels.hpp"
#include "io/pictures/decode.hpp"
#include "io/table/shape.hpp"
#include "io/walk.hpp"
#include "io/words.hpp"
#include "model/sniff.hpp"
#include "perceptile/error.hpp"
#include "perceptile/framing.hpp"
#include "util/text.hpp"

namespace perceptile {
namespace {

namespace fs = std::filesystem;

/// A larger picture is averaged down to `shrunk_side`: sampling it for the net's grid would miss thin
/// strokes.
constexpr int largest_kept_side = 128;
constexpr int shrunk_side = 56;

/// A picture's suffix is enough to count it as one, so that a damaged picture is refused and not passed over.
bool is_picture_file(const fs::directory_entry& entry) {
  std::error_code broken_link;
  if (is_clutter(entry.path()) || entry.is_directory(broken_link)) return false;
  if (has_picture_suffix(entry.path())) return true;
  if (!entry.is_regular_file(broken_link)) return false;
  std::array<char, sniff_length> head{};
  std::ifstream stream(entry.path(), std::ios::binary);
  return is_picture({head.data(), static_cast<std::size_t>(stream.read(head.data(), head.size()).gcount())});
}

fs::directory_iterator entries_of(const fs::path& folder) {
  return {folder, fs::directory_options::skip_permission_denied};
}

std::vector<fs::path> subfolders(const fs::path& folder) {
  std::vector<fs::path> found;
  for (const fs::directory_entry& entry : entries_of(folder)) {
    std::error_code broken_link;
    if (!is_clutter(entry.path()) && entry.is_directory(broken_link)) found.push_back(entry.path());
  }
  std::ranges::sort(found);
  return found;
}

bool has_pictures(const fs::path& folder) { return std::ranges::any_of(entries_of(folder), is_picture_file); }

/// Archives unpack into a wrapper folder, and often into two nested ones.
fs::path unwrapped(fs::path folder) {
  for (int depth = 0; depth < 3; ++depth) {
    const std::vector<fs::path> inner = subfolders(folder);
    if (inner.size() != 1 || has_pictures(inner[0]) || Meaning(inner[0].filename()).part != Part::unnamed)
      break;
    folder = inner[0];
  }
  return folder;
}

/// Whether `folder` repeats the class folders that are beside it, as test/ may repeat 0/ and 1/.
bool repeats_classes(const fs::path& folder) {
  return !has_pictures(folder) && std::ranges::any_of(subfolders(folder), [&](const fs::path& inner) {
    const fs::path beside = folder.parent_path() / inner.filename();
    return fs::is_directory(beside) && has_pictures(beside);
  });
}

/// The folder of class folders in one that is named for a split. A class may be called "train" too, but then
/// it holds more pictures than folders.
std::optional<fs::path> split_in(const fs::path& named, bool beside_classes) {
  const fs::path twice = named / named.filename();
  fs::path split = unwrapped(fs::is_directory(twice) && !has_pictures(twice) ? twice : named);
  const auto classes = std::ssize(class_folders_in(split));
  if (classes == 0 || (beside_classes && std::ranges::count_if(entries_of(split), is_picture_file) > classes))
    return std::nullopt;
  return split;
}

/// The pictures at any depth. The other files are added to `others`.
std::vector<fs::path> list_pictures(const fs::path& folder, std::size_t& others) {
  FolderWalk walk = walk_folder(folder);
  if (!walk.failures.empty()) throw Error(walk.failures[0].message);
  others += std::erase_if(walk.files, [](const fs::path& file) {
    std::error_code broken_link;
    return !is_picture_file(fs::directory_entry(file, broken_link));
  });
  return walk.files;
}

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

/// Counts the corners that are nearer to the picture's lightest level than to its darkest. A blank sample
/// still has a background, so a flat picture is judged by its level.
std::size_t light_corners(std::span<const std::uint8_t> pixels, std::size_t width) {
  const auto [darkest, lightest] = std::ranges::minmax(pixels);
  const int middle = darkest == lightest ? 127 : (darkest + lightest) / 2;
  const std::array corners{pixels.front(), pixels[width - 1], pixels[pixels.size() - width], pixels.back()};
  return std::ranges::count_if(corners, [&](int level) { return level > middle; });
}

/// Inverts the pictures that are on light paper, unless they are scenes with no plain background.
/// `measure_framing` decides that, so a model's framing later shows whether its pictures were inverted.
void darken_backgrounds(Split& split, const Reading& reading) {
  const std::optional<bool> told = reading.options->dark_background;
  if (told == false) return;
  Split darkened = split;
  const std::span pixels(std::get<std::vector<std::uint8_t>>(darkened.pixels));
  const std::size_t area = pixels.size() / split.count();
  std::size_t all_light_corners = 0;
  for (std::size_t first = 0; first < pixels.size(); first += area)
    all_light_corners += light_corners(pixels.subspan(first, area), split.width);
  // A picture whose background is unclear is treated as most of the others are.
  const std::size_t enough = all_light_corners > 2 * split.count() ? 1 : 4;
  std::size_t inverted = 0;
  for (std::size_t first = 0; first < pixels.size(); first += area) {
    if (light_corners(pixels.subspan(first, area), split.width) < enough) continue;
    for (std::uint8_t& level : pixels.subspan(first, area)) level = 255 - level;
    ++inverted;
  }
  if (inverted == 0 || (!told && !has_dark_background(darkened))) return;
  split = std::move(darkened);
  reading.note(fmt::format("inverted {} of {} pictures, which were dark on light; --range 0:255 keeps them",
                           inverted, split.count()));
}

}  // namespace

bool has_picture_suffix(const fs::path& file) {
  constexpr auto suffixes =
      std::to_array<std::string_view>({".png", ".jpg", ".jpeg", ".bmp", ".gif", ".pgm", ".ppm"});
  return std::ranges::count(suffixes, lower_case(file.extension().native())) > 0;
}

bool has_dark_background(const Split& split) { return measure_framing(split).kind != Framing::Kind::whole; }

std::vector<fs::path> class_folders_in(const fs::path& folder) {
  std::vector<fs::path> found = subfolders(folder);
  std::erase_if(found, [](const fs::path& inner) { return !has_pictures(inner); });
  return found;
}

std::optional<SourceFiles> find_class_folders(const fs::path& folder) {
  const fs::path root = unwrapped(folder);
  const std::vector<fs::path> inner = subfolders(root);
  const auto classes = std::ranges::count_if(inner, [](const fs::path& named) {
    return Meaning(named.filename()).part == Part::unnamed && has_pictures(named);
  });
  const std::string advice = ": name one folder, and its test folder with --test";
  std::map<Part, fs::path> splits;
  std::vector<Location> others;
  for (const fs::path& named : inner) {
    const Part part = Meaning(named.filename()).part;
    if (const auto split = part == Part::unnamed ? std::nullopt : split_in(named, classes > 0)) {
      if (const auto [other, is_new] = splits.emplace(part, *split); !is_new) {
        throw Error(fmt::format("{} holds several data sets, among them {} and {}{}", folder.string(),
                                other->second.string(), split->string(), advice));
      }
    } else if (has_pictures(named) || std::ranges::any_of(subfolders(unwrapped(named)), has_pictures)) {
      others.push_back({named});
    }
  }
  if (splits.empty()) return classes > 0 ? std::optional(SourceFiles{{{root}}}) : std::nullopt;

  const auto& [first_part, first] = *splits.begin();
  const fs::path& last = splits.rbegin()->second;
  if (first_part != Part::train && last.parent_path() == root && repeats_classes(last))
    return SourceFiles{{{root}}, SplitFiles{{last}}};
  SourceFiles found{{{first}}, std::nullopt, others};
  if (splits.size() > 1) found.test = {{last}};
  if (splits.size() > 2) found.passed_over.push_back({splits[Part::validation]});
  if (first_part == Part::train ? splits.size() == 1 && classes > 1 : !others.empty()) {
    found.doubt = fmt::format(
        "{}: the training data may be in {} or beside it, as {} is{}; if that is a class, rename it",
        folder.string(), first.string(), others[0].name(), advice);
  }
  return found;
}

Samples read_class_folders(const fs::path& folder, const Reading& reading) {
  const LoadOptions& options = *reading.options;
  if (options.shape == "features") throw Error("pictures in class folders cannot be read as features");
  const std::optional<PictureSize> wanted = parse_picture_size(options.shape);
  std::vector<Picture> pictures;
  std::vector<fs::path> picture_files;
  Labels labels;
  std::size_t others = 0;
  bool resized = false;
  for (const fs::path& named : subfolders(folder)) {
    const std::string name = named.filename().string();
    if (repeats_classes(named)) {
      reading.note(
          fmt::format("the folder {} is not a class, since it has the class folders over again", name));
      continue;
    }
    const std::vector<fs::path> files = list_pictures(named, others);
    if (files.empty()) {
      reading.note(fmt::format("left out the folder {}, which has no pictures", name));
    } else if (Meaning(name).part != Part::unnamed) {
      reading.note(fmt::format("took the folder {} as a class, and not as a split", name));
    }
    for (const fs::path& file : files) {
      Picture picture = read_picture(file);
      const PictureSize size = wanted ? *wanted : kept_size(picture);
      resized |= !wanted && size.area() != picture.pixels.size();
      pictures.push_back(averaged(std::move(picture), size));
      picture_files.push_back(file);
      labels.add(name);
    }
  }
  if (pictures.empty()) throw Error("its folders hold no pictures");
  if (others > 0)
    reading.note(fmt::format("left out {}{}", others,
                             others == 1 ? " file that is not a picture" : " files that are not pictures"));
  if (has_pictures(folder)) reading.note("left out the pictures that are in no class folder");

  const PictureSize size = max_common_size(pictures);
  std::vector<std::uint8_t> pixels;
  pixels.reserve(pictures.size() * size.area());
  for (Picture& picture : pictures) {
    resized |= picture.height != size.height || picture.width != size.width;
    const Picture fitted = averaged(std::move(picture), size);
    pixels.insert(pixels.end(), fitted.pixels.begin(), fitted.pixels.end());
  }
  if (resized)
    reading.note(
        fmt::format("resized the pictures to {}x{}; --shape gives another size", size.height, size.width));
  Split split{size.height, size.width, pixels_at_levels(std::move(pixels), options.range),
              std::vector<std::int32_t>(labels.count(), -1)};
  if (!options.range) darken_backgrounds(split, reading);
  return {.split = std::move(split), .labels = std::move(labels), .files = std::move(picture_files)};
}

}  // namespace perceptile
