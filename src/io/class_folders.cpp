#include "io/class_folders.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "io/picture_pipeline.hpp"
#include "io/pictures/decode.hpp"
#include "io/walk.hpp"
#include "io/words.hpp"
#include "model/sniff.hpp"
#include "perceptile/error.hpp"
#include "util/text.hpp"

namespace perceptile {
namespace {

namespace fs = std::filesystem;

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

}  // namespace

bool has_picture_suffix(const fs::path& file) {
  constexpr auto suffixes =
      std::to_array<std::string_view>({".png", ".jpg", ".jpeg", ".bmp", ".gif", ".pgm", ".ppm"});
  return std::ranges::count(suffixes, lower_case(file.extension().native())) > 0;
}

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
  if (reading.options->shape == "features")
    throw Error("pictures in class folders cannot be read as features");
  std::vector<fs::path> picture_files;
  Labels labels;
  std::size_t others = 0;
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
      picture_files.push_back(file);
      labels.add(name);
    }
  }
  if (picture_files.empty()) throw Error("its folders hold no pictures");
  if (others > 0)
    reading.note(fmt::format("left out {}{}", others,
                             others == 1 ? " file that is not a picture" : " files that are not pictures"));
  if (has_pictures(folder)) reading.note("left out the pictures that are in no class folder");

  Samples samples = read_pictures(picture_files, reading);
  samples.labels = std::move(labels);
  samples.files = std::move(picture_files);
  return samples;
}

}  // namespace perceptile
