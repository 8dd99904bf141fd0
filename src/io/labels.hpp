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
  /// Adds 7.0 as "7". Returns false unless `number` is whole and at most `largest` in size.
  [[nodiscard]] bool add(double number, double largest);

  [[nodiscard]] std::size_t count() const { return indices_.size(); }
  [[nodiscard]] const std::vector<std::int32_t>& indices() const { return indices_; }
  [[nodiscard]] const std::map<std::string, std::int32_t>& names() const { return names_; }

 private:
  std::vector<std::int32_t> indices_;
  std::map<std::string, std::int32_t> names_;
};

/// A name in UTF-8 as it looks: without characters of no width, and with single plain spaces between words.
std::string visible_name(std::string_view name);

/// "7" for "7.0" and "7,00". Any other name stays as it is.
std::string_view without_zero_decimals(std::string_view name);

/// Two names that may be one which was typed in two ways.
struct Lookalikes {
  std::size_t first;  ///< these two are indices
  std::size_t second;
  std::string_view difference;  ///< for a message
};

/// Finds such a pair among distinct `names`, as in "cat", "Cat" and "cat.". Names of fewer than `min_length`
/// characters are passed over.
std::optional<Lookalikes> find_lookalikes(const std::vector<std::string>& names, std::size_t min_length);

/// What a table calls its rows.
struct RowIds {
  std::string name{};                 ///< of their column, if it has one
  std::vector<std::string> values{};  ///< as they are spelt; empty if there are none
};

/// A split before the classes are known. Until then each of `split.labels` is -1.
struct Samples {
  Split split;
  std::optional<Labels> labels{};
  /// If the labels came from a column of the samples' table: that column's name, and "first", "last" or its
  /// number.
  std::string label_name{};
  std::string label_place{};
  RowIds ids{};
  std::vector<std::filesystem::path> files{};  ///< of pictures in class folders
  std::string group_name{};    ///< of the table's own column of groups, if it has one with a name
  std::vector<RowIds> keys{};  ///< the columns by which a file of groups may name the samples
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
