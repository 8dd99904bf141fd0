// The library perceptile::io: data sets by name or path, downloads, and pictures.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "perceptile/dataset.hpp"
#include "perceptile/model.hpp"
#include "perceptile/pictures.hpp"  // IWYU pragma: export

namespace perceptile {

struct DownloadProgress {
  std::string url;
  std::uint64_t received = 0;  ///< bytes
  std::uint64_t total = 0;     ///< 0 while the server has not said
};

/// docs/reference/data.md says how each is found when it is not given. Errors name them by the program's
/// flags.
struct LoadOptions {
  /// The training labels, if they cannot be found by their name.
  std::filesystem::path labels{};
  /// Another source, named as `load_dataset` takes it, whose test split or only split is the one to test on.
  std::filesystem::path test{};
  /// Whether files hold their images column by column, as EMNIST's do. By default, those named "emnist" do.
  std::optional<bool> transposed{};
  /// The column of a table that holds the labels: a name in its header, "first", "last", a number from 1, or
  /// "none". Several, parted by commas, are a regression's targets or a block of one-hot labels.
  std::string label_column{};
  /// What the rows of a table are: pictures of a size such as "28x28", or "features".
  std::string shape{};
  std::optional<InkLevels> range{};
  /// How many lines of a text file stand above its data.
  std::optional<int> header_lines{};
  /// '.' or ','.
  std::optional<char> decimal_mark{};
  /// Whether pictures in class folders are inverted where they are dark on light. By default the training
  /// split decides. For a model, set it to whether its framing is another than `whole`.
  std::optional<bool> dark_background{};
  /// URLs of folders to download from, in order. If empty: $PERCEPTILE_MIRRORS, or else the public mirrors.
  std::vector<std::string> mirrors{};
  /// Called on the calling thread while a file downloads. What it throws ends the download and is passed on.
  std::function<void(const DownloadProgress&)> progress{};
  /// Called with a line for the user when the data is not taken as it stands, or a mirror is passed over.
  std::function<void(const std::string&)> note{};
  /// A file with each training sample's group, in any format that `labels` may have.
  std::filesystem::path groups{};
  /// The column that holds the groups: a name in the header, "first", "last" or a number from 1. It is one of
  /// `groups`, or else of the samples' own table, where it is then no feature.
  std::string group_column{};
  /// Columns that are no features: names in the header or numbers from 1, parted by commas.
  std::string ignore{};
  /// Whether the labels are classes or a regression's targets. By default their values decide.
  std::optional<Task> task{};
  /// Another source, named as `test` is, to validate on.
  std::filesystem::path validation{};
  /// The model that the data is for. Files are then read as its training files were, unless an option above
  /// says otherwise, and pictures are framed as it expects them. A table has just its features.
  const Model* model = nullptr;
  /// The labels may be other than the model's classes or targets, and in another column.
  bool new_head = false;
  /// Takes a table even if it lies far from what the model was trained on.
  bool extrapolate = false;
};

/// `source` is "mnist", "fashion-mnist", "sample" (5,000 digits that are compiled in), a file (IDX, CSV or
/// other text, .npy or .npz), a folder of such files, or class folders of pictures. Write "./mnist" for a
/// folder of that name. A source with only one split gives it as `train`.
///
/// The first two are looked for in $PERCEPTILE_DATA, then in the user's cache folder, and are then downloaded
/// unless PERCEPTILE_OFFLINE is 1.
///
/// The classes are the distinct training labels in rising order, so class k need not be named k: match the
/// classes of a model and of a data set by their names.
Dataset load_dataset(const std::filesystem::path& source, const LoadOptions& options = {});

/// The samples of one file, decoded as `load_dataset` would, for `model.inputs_for`. The file may have a
/// column of labels or none. They are not read: every label of the result is -1.
Split load_rows(const std::filesystem::path& file, const Model& model, const LoadOptions& options = {});

/// Writes [height, width] grey levels, 0 being black. An existing file is replaced whole or not at all.
void save_png(const std::filesystem::path& file, std::span<const std::uint8_t> pixels, int height, int width);

}  // namespace perceptile
