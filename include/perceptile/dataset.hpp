#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "perceptile/framing.hpp"  // IWYU pragma: export

namespace perceptile {

/// What the cells in a column of a table stand for. In any column, NaN is a gap.
struct Column {
  /// A cell holds its value less this, so that fp32 keeps the last digits of a timestamp.
  double origin = 0;
  /// Unless this is empty, a cell holds an index into it.
  std::vector<std::string> categories{};
};

/// Images of one size, stored one after another, row by row; or a table. Each has a label, or targets.
struct Split {
  /// Bytes run from 0 (background) to 255 (full ink), floats from 0 to 1.
  using Pixels = std::variant<std::vector<std::uint8_t>, std::vector<float>>;

  int height = 0;
  int width = 0;
  Pixels pixels;
  std::vector<std::int32_t> labels;  ///< indices into the data set's `class_names`
  /// Empty for images. A table has one for each column, "" where it has no header, and holds floats of any
  /// range with a `height` of 1.
  std::vector<std::string> feature_names{};
  /// Empty, or the name of each training sample's group, such as its writer. A recipe's holdout then takes
  /// whole groups, so that none is both trained and validated on.
  std::vector<std::string> groups{};
  /// Empty if all of a table's cells are plain numbers, or else one for each column.
  std::vector<Column> columns{};
  /// For a regression, in place of `labels`: the values of each target, one for each sample.
  std::vector<std::vector<double>> targets{};

  [[nodiscard]] bool is_table() const { return !feature_names.empty(); }
  [[nodiscard]] std::size_t count() const { return targets.empty() ? labels.size() : targets.front().size(); }
  /// A fingerprint of the shape, the decoded pixels and the labels or targets, whatever file they came from.
  [[nodiscard]] std::string digest() const;
};

/// How files became samples. A model keeps that of its training data, and later files are read by it.
struct InputFormat {
  /// The size of the pictures that the rows of a table or an array held; 0 if they held none.
  int height = 0;
  int width = 0;
  /// The values that they had for the background and for full ink.
  std::optional<InkLevels> range{};
  std::optional<bool> transposed{};  ///< whether they were stored column by column, if anything said so
  /// They were picture files that were only resized: to the size above, if one was asked for.
  bool picture_files = false;
  std::optional<Framing> framing{};
  /// A column is known by its name, or in a table without a header by its number from 1.
  std::vector<std::string> label_columns{};
  std::vector<std::string> unused_columns{};  ///< ids, groups, free text and those that were ignored
  int columns = 0;                            ///< all that the table had; 0 if there was none

  bool operator==(const InputFormat&) const = default;
};

struct Dataset {
  std::string name;
  std::vector<std::string> class_names;
  Split train;
  std::optional<Split> test;
  /// Scored after each epoch, in place of a holdout.
  std::optional<Split> validation{};
  /// For a regression, in place of `class_names`.
  std::vector<std::string> target_names{};
  InputFormat format{};

  [[nodiscard]] bool is_regression() const { return !target_names.empty(); }

  /// Reads one pair of IDX files, gzipped or not, as the training split.
  static Dataset from_idx(const std::filesystem::path& images, const std::filesystem::path& labels);

  /// Throws an Error if sizes disagree, a label has no class, a group has no name, or a pixel or a target
  /// is not finite.
  void validate() const;
};

}  // namespace perceptile
