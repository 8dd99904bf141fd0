#include "io/find.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "io/class_folders.hpp"
#include "io/words.hpp"
#include "model/content.hpp"
#include "model/idx.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

namespace fs = std::filesystem;

constexpr int deepest_folder = 3;  // enough for data/MNIST/raw

struct Candidate : Meaning {
  Location location;

  Candidate(Location where, const fs::path& relative) : Meaning(relative), location(std::move(where)) {}

  /// The file's name says neither what it holds nor for which split, as in iris.csv.
  [[nodiscard]] bool is_vague() const { return role == Role::none && part == Part::unnamed; }
  /// It is called "train", "images" or just "data". Beside such a file, the others are not the data set.
  [[nodiscard]] bool is_named() const { return !is_vague() || family.empty(); }
};
using Candidates = std::vector<Candidate>;

/// A known suffix is enough, so that a damaged file is found and its reader can say what is wrong.
bool may_be_data(const Candidate& candidate) try {
  const fs::path& file = candidate.location.file;
  if (candidate.is_vague() && (candidate.family.contains("readme") || candidate.family.contains("license")))
    return false;
  if (has_data_suffix(file)) return true;
  return candidate.role != Role::none && !has_picture_suffix(file) && starts_as_idx(Content(file).head(4));
} catch (const Error&) {
  return false;
}

/// Named files come first, and a file before its gzipped copy.
Candidates sorted(Candidates candidates) {
  std::ranges::sort(candidates, {}, [](const Candidate& item) {
    return std::tuple(!item.is_named(), item.is_vague(), item.location.file, item.location.member);
  });
  return candidates;
}

Candidates scan(const fs::path& root, int deepest) {
  Candidates found;
  fs::recursive_directory_iterator entry(
      root, fs::directory_options::follow_directory_symlink | fs::directory_options::skip_permission_denied);
  for (; entry != fs::end(entry); ++entry) {
    const bool hidden = is_clutter(entry->path());
    std::error_code broken_link;
    if (hidden || entry.depth() >= deepest || !entry->is_directory(broken_link))
      entry.disable_recursion_pending();
    if (hidden || !entry->is_regular_file(broken_link)) continue;
    Candidate candidate({entry->path()}, entry->path().lexically_relative(root));
    if (may_be_data(candidate)) found.push_back(std::move(candidate));
  }
  return sorted(std::move(found));
}

bool holds_samples(const Candidate& candidate) { return candidate.role != Role::labels; }

Location first_match(const Candidates& candidates, const Meaning& like, Part part, bool samples) {
  const auto found = std::ranges::find_if(candidates, [&](const Candidate& item) {
    return item.family == like.family && item.part == part && holds_samples(item) == samples;
  });
  return found == candidates.end() ? Location() : found->location;
}

std::string lone_test_doubt(const fs::path& source, const Location& test, const Location& other,
                            const char* advice) {
  return fmt::format("{}: {} is a test split, and {} may be the training data: {}", source.string(),
                     test.name(), other.name(), advice);
}

/// The splits of the first candidate's family. There must be one that holds samples.
SourceFiles pair_up(const Candidates& candidates, const fs::path& source, const char* advice) {
  const Candidate& best = *std::ranges::find_if(candidates, holds_samples);
  for (const Candidate& other : candidates) {
    if (holds_samples(other) && other.is_named() == best.is_named() && other.is_vague() == best.is_vague() &&
        other.family != best.family) {
      throw Error(fmt::format("{} holds several data sets, among them {} and {}: {}", source.string(),
                              best.location.name(), other.location.name(), advice));
    }
  }
  const auto files_of = [&](Part part) -> std::optional<SplitFiles> {
    SplitFiles files{first_match(candidates, best, part, true), first_match(candidates, best, part, false)};
    if (!files.samples.empty()) return files;
    // Going on without those images would train on the test split, or report no test figure.
    if (files.labels.empty() || part == Part::unnamed) return std::nullopt;
    throw Error(fmt::format("{}: found no images for these labels", files.labels.name()));
  };
  std::optional<SplitFiles> train = files_of(Part::train);
  if (!train) train = files_of(Part::unnamed);
  std::optional<SplitFiles> test = files_of(Part::test);
  if (!test) test = files_of(Part::validation);
  SourceFiles found = train ? SourceFiles{*train, test} : SourceFiles{test.value()};
  for (const Candidate& other : candidates) {
    const auto is_taken = [&](const std::optional<SplitFiles>& files) {
      const std::string name = other.location.name();
      return files && (name == files->samples.name() || name == files->samples.name() + ".gz");
    };
    if (!holds_samples(other) || is_taken(train) || is_taken(test)) continue;
    found.passed_over.push_back(other.location);
    if (!train && other.part != Part::test && found.doubt.empty())
      found.doubt = lone_test_doubt(source, found.train.samples, other.location, advice);
  }
  return found;
}

/// The splits inside `files.samples` if it is an archive, and otherwise `files` as the only one.
SourceFiles look_inside(const SplitFiles& files) {
  const fs::path& file = files.samples.file;
  const std::vector<std::string> members = arrays_in(file);
  if (members.size() < 2) return {files};
  if (members == std::vector<std::string>{"arr_0.npy", "arr_1.npy"})
    return {{{file, members[0]}, {file, members[1]}}};

  Candidates candidates;
  for (const std::string& member : members) candidates.emplace_back(Location{file, member}, member);
  if (std::ranges::none_of(candidates, holds_samples))
    throw Error(fmt::format("{}: its arrays are all named as labels", file.string()));
  SourceFiles inside =
      pair_up(sorted(std::move(candidates)), file, "name its arrays x_train, y_train, x_test and y_test");
  if (inside.train.labels.empty()) inside.train.labels = files.labels;
  return inside;
}

/// The labels beside `samples`, if there are any.
Location find_labels(const fs::path& samples) {
  const fs::path file = fs::absolute(samples).lexically_normal();
  const fs::path folder = file.parent_path();
  const auto search = [&](const fs::path& root, int deepest) {
    const Meaning named(file.lexically_relative(root));
    return named.role == Role::labels ? Location()
                                      : first_match(scan(root, deepest), named, named.part, false);
  };
  const Location beside = search(folder, 0);
  const bool in_own_folder = Meaning(folder.filename()).role == Role::images;
  return beside.empty() && in_own_folder ? search(folder.parent_path(), 1) : beside;
}

/// Files or class folders, with those of the other kind as passed over.
SourceFiles choose_in_folder(const fs::path& folder) {
  std::optional<SourceFiles> pictures = find_class_folders(folder);
  if (pictures && pictures->test) return *pictures;
  // Two folders of plots beside train.csv are not classes.
  const Candidates candidates = scan(folder, deepest_folder);
  const auto best = std::ranges::find_if(candidates, holds_samples);
  if (pictures && (best == candidates.end() || best->is_vague())) {
    if (best != candidates.end()) pictures->passed_over.push_back(best->location);
    return *pictures;
  }
  if (best == candidates.end()) {
    throw Error(fmt::format(
        "{}: found no IDX file of images, such as train-images-idx3-ubyte.gz, no CSV or NumPy file, and no "
        "class folders of pictures; for other names, give the file itself and its labels with --labels",
        folder.string()));
  }
  SourceFiles files = pair_up(candidates, folder, "name one file, and its test file with --test");
  if (!pictures) return files;
  for (const fs::path& named : class_folders_in(pictures->train.samples.file))
    files.passed_over.push_back({named});
  return files;
}

/// A test split is trained on only if nothing else may be the training data, not even an unread train.zip.
SourceFiles find_in_folder(const fs::path& folder) {
  SourceFiles found = choose_in_folder(folder);
  const auto part_of = [&](const fs::path& path) { return Meaning(path.lexically_relative(folder)).part; };
  const Part part = part_of(found.train.samples.file);
  if (part == Part::unnamed || part == Part::train || !found.doubt.empty()) return found;
  std::vector<Location> rivals = found.passed_over;
  for (const fs::path& entry : fs::directory_iterator(folder)) {
    if (!is_clutter(entry) && part_of(entry) == Part::train) rivals.push_back({entry});
  }
  const auto rival =
      std::ranges::find_if(rivals, [&](const Location& other) { return part_of(other.file) != Part::test; });
  if (rival != rivals.end()) {
    found.doubt = lone_test_doubt(folder, found.train.samples, *rival,
                                  "name the training data itself, and the test split with --test");
  }
  return found;
}

}  // namespace

SourceFiles find_splits(const fs::path& source) {
  const SourceFiles outer =
      fs::is_directory(source) ? find_in_folder(source) : SourceFiles{{{source}, find_labels(source)}};
  SourceFiles found = look_inside(outer.train);
  found.passed_over.insert(found.passed_over.end(), outer.passed_over.begin(), outer.passed_over.end());
  if (found.doubt.empty()) found.doubt = outer.doubt;
  if (outer.test) {
    const SourceFiles test = look_inside(*outer.test);
    found.test = test.test.value_or(test.train);
  }
  return found;
}

Location find_rows(const fs::path& file) {
  const SourceFiles found = look_inside({{file}});
  return found.test.value_or(found.train).samples;
}

}  // namespace perceptile
