// Labels as a file spells them, and the classes that they make.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "perceptile/dataset.hpp"

namespace perceptile {

/// A label for each sample, as an index into the distinct names.
class Labels {
 public:
  /// Throws an Error at the limit on classes.
  void add(const std::string& name);

  [[nodiscard]] std::size_t count() const { return indices_.size(); }
  [[nodiscard]] const std::vector<std::int32_t>& indices() const { return indices_; }
  [[nodiscard]] const std::map<std::string, std::int32_t>& names() const { return names_; }

 private:
  std::vector<std::int32_t> indices_;
  std::map<std::string, std::int32_t> names_;
};

/// "7" for "7.0" and "7,00". Any other name stays as it is.
std::string_view without_zero_decimals(std::string_view name);

/// What spellings of one name have in common, as in "cat", "Cat" and "cat.". Letter case counts in names of
/// fewer than `min_length` characters, since "a" and "A" may be two classes.
std::string name_key(std::string_view name, std::size_t min_length = 3);

/// The classes of a model or of a training split, which another file may spell in another way.
class KnownClasses {
 public:
  explicit KnownClasses(const std::vector<std::string>& names);

  /// The class of that name, or else the only one with its key or its number.
  [[nodiscard]] std::optional<std::string> find(const std::string& name) const;

 private:
  std::multimap<std::string, std::string> by_key_;
};

/// Two names that may be one which was typed in two ways.
struct Lookalikes {
  std::size_t first;  ///< these two are indices
  std::size_t second;
  std::string_view difference;  ///< for a message
};

/// Finds two of the distinct `names` that have one `name_key`.
std::optional<Lookalikes> find_lookalikes(const std::vector<std::string>& names, std::size_t min_length = 3);

/// What a table calls its rows.
struct RowIds {
  std::string name{};                 ///< of their column, if it has one
  std::vector<std::string> values{};  ///< as they are spelt; empty if there are none
};

/// A split before the classes are known. Until then each of `split.labels` is -1.
struct Samples {
  Split split;
  std::optional<Labels> labels{};
  RowIds ids{};
  std::vector<std::filesystem::path> files{};  ///< of pictures in class folders
  std::vector<RowIds> keys{};  ///< the columns by which a file of labels or groups may name the samples
  /// Empty, or each sample's number from 1 among rows of which some are no samples.
  std::vector<std::size_t> row_numbers{};
  InputFormat format{};
  /// For a regression, whose values are in `split.targets`.
  std::vector<std::string> target_names{};

  [[nodiscard]] bool is_labelled() const { return labels || !target_names.empty(); }
};

/// The classes are the distinct training labels: whole numbers in rising order, and then other names by their
/// bytes. Every split must be labelled. The format is that of `train`.
Dataset make_dataset(std::string name, Samples train, std::optional<Samples> test = {},
                     std::optional<Samples> validation = {});

}  // namespace perceptile
