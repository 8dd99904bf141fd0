#include "data/io/class_folders.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "data/io/words.hpp"
#include "data/pictures/decode.hpp"
#include "data/pixels.hpp"
#include "data/table/shape.hpp"
#include "model/sniff.hpp"
#include "model/text.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

namespace fs = std::filesystem;

/// A larger picture is averaged down to `shrunk_side`: sampling it for the net's grid would miss thin
/// strokes.
constexpr int largest_kept_side = 128;
constexpr int shrunk_side = 56;

/// A suffix is enough, so that a damaged picture is refused and not passed over.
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

/// Archives unpack into a folder of their own, often twice over.
fs::path unwrapped(fs::path folder) {
  for (int depth = 0; depth < 3; ++depth) {
    const std::vector<fs::path> inner = subfolders(folder);
    if (inner.size() != 1 || has_pictures(inner[0]) || Meaning(inner[0].filename()).part != Part::unnamed)
      break;
    folder = inner[0];
  }
  return folder;
}

/// Adds the pictures at any depth, and counts the other files.
void list_pictures(const fs::path& folder, std::vector<fs::path>& pictures, std::size_t& others) {
  for (fs::recursive_directory_iterator entry(folder); entry != fs::end(entry); ++entry) {
    if (is_clutter(entry->path())) {
      entry.disable_recursion_pending();
    } else if (is_picture_file(*entry)) {
      pictures.push_back(entry->path());
    } else if (!entry->is_directory()) {
      ++others;
    }
  }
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

PictureSize most_common_size(const std::vector<Picture>& pictures) {
  std::map<std::pair<int, int>, std::size_t> count_of;
  for (const Picture& picture : pictures) ++count_of[{picture.height, picture.width}];
  const auto best = std::ranges::max_element(
      count_of, {}, [](const auto& entry) { return std::pair(entry.second, entry.first); });
  return {best->first.first, best->first.second};
}

/// Of four: those that are nearer to the picture's lightest level than to its darkest.
std::ptrdiff_t light_corners(const Picture& picture) {
  const std::vector<std::uint8_t>& pixels = picture.pixels;
  const auto [darkest, lightest] = std::ranges::minmax(pixels);
  const int middle = darkest == lightest ? 127 : (darkest + lightest) / 2;
  const std::array corners{pixels.front(), pixels[picture.width - 1], pixels[pixels.size() - picture.width],
                           pixels.back()};
  return std::ranges::count_if(corners, [&](int level) { return level > middle; });
}

/// Inverts those on light paper, unless the pictures are scenes with no plain background. Returns how many.
std::size_t darken_backgrounds(std::vector<Picture>& pictures) {
  std::array<std::size_t, 5> with_corners{};
  for (const Picture& picture : pictures) ++with_corners[light_corners(picture)];
  const std::size_t dark = with_corners.front();
  const std::size_t light = with_corners.back();
  if ((dark + light) * 4 < pictures.size() * 3) return 0;
  std::size_t inverted = 0;
  for (Picture& picture : pictures) {
    if (light_corners(picture) < (light > dark ? 1 : 4)) continue;  // a doubtful one goes with the majority
    for (std::uint8_t& level : picture.pixels) level = 255 - level;
    ++inverted;
  }
  return inverted;
}

}  // namespace

bool has_picture_suffix(const fs::path& file) {
  constexpr auto suffixes =
      std::to_array<std::string_view>({".png", ".jpg", ".jpeg", ".bmp", ".gif", ".pgm", ".ppm"});
  return std::ranges::count(suffixes, lower_case(file.extension().native())) > 0;
}

std::optional<SourceFiles> find_class_folders(const fs::path& folder) {
  const fs::path root = unwrapped(folder);
  const std::vector<fs::path> inner = subfolders(root);
  std::map<Part, SplitFiles> splits;
  for (const fs::path& named : inner) {
    const Part part = Meaning(named.filename()).part;
    if (part == Part::unnamed) continue;
    const fs::path twice = named / named.filename();
    const fs::path split = unwrapped(fs::is_directory(twice) && !has_pictures(twice) ? twice : named);
    // A class may be called "train" too, but then it holds pictures and not folders of them.
    if (std::ranges::none_of(subfolders(split), has_pictures)) continue;
    if (const auto [other, is_new] = splits.emplace(part, SplitFiles{{split}}); !is_new) {
      throw Error(folder.string() + " holds several data sets, among them " + other->second.samples.name() +
                  " and " + split.string() + ": name one folder, and its test folder with --test");
    }
  }
  if (splits.size() > 1) return SourceFiles{splits.begin()->second, splits.rbegin()->second};
  if (splits.size() == 1) return SourceFiles{splits.begin()->second};

  const auto is_class = [](const fs::path& named) {
    return Meaning(named.filename()).part == Part::unnamed && has_pictures(named);
  };
  if (std::ranges::none_of(inner, is_class)) return std::nullopt;
  return SourceFiles{{{root}}};
}

Samples read_class_folders(const fs::path& folder, const Reading& reading) {
  const LoadOptions& options = *reading.options;
  if (options.shape == "features") throw Error("pictures in class folders cannot be read as features");
  const std::optional<PictureSize> wanted = parse_picture_size(options.shape);
  std::vector<Picture> pictures;
  Labels labels;
  std::size_t others = 0;
  bool resized = false;
  for (const fs::path& named : subfolders(folder)) {
    std::vector<fs::path> files;
    list_pictures(named, files, others);
    if (files.empty())
      reading.note("left out the folder " + named.filename().string() + ", which has no pictures");
    std::ranges::sort(files);
    for (const fs::path& file : files) {
      Picture picture = read_picture(file);
      const PictureSize size = wanted ? *wanted : kept_size(picture);
      resized |= !wanted && size.area() != picture.pixels.size();
      pictures.push_back(averaged(std::move(picture), size));
      labels.add(named.filename().string());
    }
  }
  if (pictures.empty()) throw Error("its folders hold no pictures");
  if (others > 0)
    reading.note(concat("left out ", others,
                        others == 1 ? " file that is not a picture" : " files that are not pictures"));
  if (const std::size_t inverted = options.range ? 0 : darken_backgrounds(pictures)) {
    reading.note(concat("inverted ", inverted, " of ", pictures.size(),
                        " pictures, which were dark on light; --range 0:255 keeps them"));
  }

  const PictureSize size = most_common_size(pictures);
  std::vector<std::uint8_t> pixels;
  pixels.reserve(pictures.size() * size.area());
  for (Picture& picture : pictures) {
    resized |= picture.height != size.height || picture.width != size.width;
    const Picture fitted = averaged(std::move(picture), size);
    pixels.insert(pixels.end(), fitted.pixels.begin(), fitted.pixels.end());
  }
  if (resized)
    reading.note(
        concat("resized the pictures to ", size.height, 'x', size.width, "; --shape gives another size"));
  return {{size.height, size.width, to_pixels(std::move(pixels), options.range),
           std::vector<std::int32_t>(labels.count(), -1)},
          std::move(labels)};
}

}  // namespace perceptile
