#include "data/io/find.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "data/content.hpp"
#include "data/idx.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

namespace fs = std::filesystem;

using Words = std::set<std::string>;
using Vocabulary = std::span<const std::string_view>;

constexpr auto label_words = std::to_array<std::string_view>({"labels", "label", "y"});
constexpr auto image_words = std::to_array<std::string_view>({"images", "image", "x"});
constexpr auto train_words = std::to_array<std::string_view>({"train", "training"});
constexpr auto test_words = std::to_array<std::string_view>({"test", "testing", "t10k"});
constexpr auto format_words = std::to_array<std::string_view>(
    {"idx", "idx1", "idx2", "idx3", "idx4", "ubyte", "byte", "short", "int", "float", "double", "gz"});

constexpr int deepest_folder = 3;  // enough for data/MNIST/raw

/// In lower case, split at punctuation and inside camelCase.
std::vector<std::string> words_in(const fs::path& path) {
  const auto within = [](char c, char first, char last) { return c >= first && c <= last; };
  std::vector<std::string> words(1);
  char previous = 0;
  for (const char c : path.native()) {
    const bool upper = within(c, 'A', 'Z');
    const bool punctuation = !upper && !within(c, 'a', 'z') && !within(c, '0', '9') && within(c, 0, 127);
    if (punctuation || (upper && within(previous, 'a', 'z'))) words.emplace_back();
    if (!punctuation) words.back() += upper ? static_cast<char>(c - 'A' + 'a') : c;
    previous = c;
  }
  std::erase(words, "");
  return words;
}

/// Removes the vocabulary from `words`, and says whether any of it was there.
bool take(Words& words, Vocabulary vocabulary) {
  return std::erase_if(words,
                       [&](const std::string& word) { return std::ranges::count(vocabulary, word) > 0; }) > 0;
}

enum class Role : std::uint8_t { none, images, labels };
enum class Part : std::uint8_t { unnamed, train, test };

/// What a file's path says of it. Words are a set, so a folder of the file's own name adds nothing.
struct Candidate {
  fs::path file;
  Role role = Role::none;
  Part part = Part::unnamed;
  Words family;  ///< the remaining words, which the files of one data set share
  std::ptrdiff_t depth = 0;

  Candidate(const fs::path& path, const fs::path& root) : file(path) {
    const fs::path relative = path.lexically_relative(root);
    depth = std::distance(relative.begin(), relative.end());
    // Later words overrule earlier ones, and so a file's name its folders'.
    for (const fs::path& name : relative) {
      const std::vector<std::string> list = words_in(name);
      Words words(list.begin(), list.end());
      if (words.contains("idx3")) role = Role::images;
      if (words.contains("idx1")) role = Role::labels;
      if (take(words, image_words)) role = Role::images;
      if (take(words, label_words)) role = Role::labels;
      if (take(words, train_words)) part = Part::train;
      if (take(words, test_words)) part = Part::test;
      take(words, format_words);
      family.merge(words);
    }
  }
};

/// A name that ends as an IDX file's does is enough, so that a damaged file is found and then explained.
bool may_be_idx(const fs::path& file) try {
  const std::vector<std::string> words = words_in(file.filename());
  if (!words.empty() && std::ranges::count(format_words, words.back()) > 0) return true;
  return starts_as_idx(Content(file).head(4));
} catch (const Error&) {
  return false;
}

/// The shallowest first, and a file before its own .gz.
std::vector<Candidate> scan(const fs::path& root, int deepest) {
  std::vector<Candidate> found;
  fs::recursive_directory_iterator entry(
      root, fs::directory_options::follow_directory_symlink | fs::directory_options::skip_permission_denied);
  for (; entry != fs::end(entry); ++entry) {
    const bool hidden = entry->path().filename().native().starts_with('.');
    std::error_code broken_link;
    if (hidden || entry.depth() >= deepest || !entry->is_directory(broken_link))
      entry.disable_recursion_pending();
    if (hidden || !entry->is_regular_file(broken_link)) continue;
    Candidate candidate(entry->path(), root);
    if (candidate.role != Role::none && may_be_idx(candidate.file)) found.push_back(std::move(candidate));
  }
  std::ranges::sort(found, {}, [](const Candidate& item) { return std::tie(item.depth, item.file); });
  return found;
}

fs::path first_match(const std::vector<Candidate>& candidates, const Words& family, Part part, Role role) {
  const auto found = std::ranges::find_if(candidates, [&](const Candidate& item) {
    return item.family == family && item.part == part && item.role == role;
  });
  return found == candidates.end() ? fs::path() : found->file;
}

/// The family of the shallowest images, if they are all of one.
Words only_family(const std::vector<Candidate>& candidates, const fs::path& folder) {
  const auto first = std::ranges::find(candidates, Role::images, &Candidate::role);
  if (first == candidates.end()) {
    throw Error(folder.string() +
                ": found no IDX file of images, such as train-images-idx3-ubyte.gz; for other "
                "names, give the file itself and its labels with --labels");
  }
  for (const Candidate& other : candidates) {
    if (other.role == Role::images && other.depth == first->depth && other.family != first->family) {
      throw Error(folder.string() + " holds several data sets, among them " + first->file.string() + " and " +
                  other.file.string() + ": name one file of images, and its test images with --test");
    }
  }
  return first->family;
}

}  // namespace

FolderFiles find_splits(const fs::path& folder) {
  const std::vector<Candidate> candidates = scan(folder, deepest_folder);
  const Words family = only_family(candidates, folder);
  const auto files_of = [&](Part part) {
    return SplitFiles{first_match(candidates, family, part, Role::images),
                      first_match(candidates, family, part, Role::labels)};
  };
  const auto present = [](const SplitFiles& files) { return !files.images.empty() || !files.labels.empty(); };
  const SplitFiles train = files_of(present(files_of(Part::train)) ? Part::train : Part::unnamed);
  const SplitFiles test = files_of(Part::test);
  for (const SplitFiles& files : {train, test}) {
    // Going on without them would train on the test split, or report no test figure.
    if (present(files) && files.images.empty())
      throw Error(files.labels.string() + ": found no images for these labels");
  }
  if (!present(train)) return {test, {}};
  return {train, present(test) ? std::optional(test) : std::nullopt};
}

fs::path find_labels(const fs::path& images) {
  const fs::path file = fs::absolute(images).lexically_normal();
  const fs::path folder = file.parent_path();
  const auto search = [&](const fs::path& root, int deepest) {
    const Candidate named(file, root);
    if (named.role == Role::labels) return fs::path();
    return first_match(scan(root, deepest), named.family, named.part, Role::labels);
  };
  const fs::path beside = search(folder, 0);
  const bool in_own_folder = Candidate(folder, folder.parent_path()).role == Role::images;
  return beside.empty() && in_own_folder ? search(folder.parent_path(), 1) : beside;
}

bool is_named_emnist(const fs::path& file) {
  return std::ranges::count(words_in(file.filename()), "emnist") > 0;
}

}  // namespace perceptile
