#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace perceptile {

/// Labelled images of one size, stored one after another, row by row; or a table of plain features.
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

  [[nodiscard]] bool is_table() const { return !feature_names.empty(); }
  [[nodiscard]] std::size_t count() const { return labels.size(); }
  /// A fingerprint of the shape, the decoded pixels and the labels, whatever file they came from.
  [[nodiscard]] std::string digest() const;
};

struct Dataset {
  std::string name;
  std::vector<std::string> class_names;
  Split train;
  std::optional<Split> test;

  /// Reads one pair of IDX files, gzipped or not, as the training split.
  static Dataset from_idx(const std::filesystem::path& images, const std::filesystem::path& labels);

  /// Throws an Error if sizes disagree, a label has no class, a group has no name or a pixel is not finite.
  void validate() const;
};

}  // namespace perceptile
