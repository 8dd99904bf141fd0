#include "io/words.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "util/text.hpp"

namespace perceptile {
namespace {

constexpr auto label_words = std::to_array<std::string_view>({"labels", "label", "targets", "target", "y"});
constexpr auto image_words = std::to_array<std::string_view>({"images", "image", "imgs", "features", "x"});
constexpr auto train_words = std::to_array<std::string_view>({"train", "training"});
constexpr auto validation_words = std::to_array<std::string_view>({"val", "valid", "validation"});
constexpr auto test_words = std::to_array<std::string_view>({"test", "testing", "t10k"});
constexpr auto format_words = std::to_array<std::string_view>(
    {"idx", "idx1", "idx2", "idx3", "idx4", "ubyte", "byte", "short", "int", "float", "double", "gz", "csv",
     "tsv", "txt", "dat", "data", "npy", "npz"});

/// Removes the vocabulary from `words`, and says whether any of it was there.
bool take(std::set<std::string>& words, std::span<const std::string_view> vocabulary) {
  return std::erase_if(words,
                       [&](const std::string& word) { return std::ranges::count(vocabulary, word) > 0; }) > 0;
}

}  // namespace

std::vector<std::string> words_in(const std::filesystem::path& path) {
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

Meaning::Meaning(const std::filesystem::path& relative) {
  // Later words overrule earlier ones, and so a file's name its folders'.
  for (const std::filesystem::path& name : relative) {
    const std::vector<std::string> list = words_in(name);
    std::set<std::string> words(list.begin(), list.end());
    if (words.contains("idx3")) role = Role::images;
    if (words.contains("idx1")) role = Role::labels;
    if (take(words, image_words)) role = Role::images;
    if (take(words, label_words)) role = Role::labels;
    if (take(words, train_words)) part = Part::train;
    if (take(words, validation_words)) part = Part::validation;
    if (take(words, test_words)) part = Part::test;
    take(words, format_words);
    family.merge(words);
  }
}

bool has_data_suffix(const std::filesystem::path& file) {
  const std::vector<std::string> words = words_in(file.filename());
  if (!words.empty() && std::ranges::count(format_words, words.back()) > 0) return true;
  return file.extension() == ".train" || file.extension() == ".test";  // as in USPS's zip.train
}

bool is_clutter(const std::filesystem::path& file) {
  const std::string name = lower_case(file.filename().native());
  return name.starts_with('.') || name == "thumbs.db" || name == "desktop.ini" || name == "__macosx";
}

}  // namespace perceptile
