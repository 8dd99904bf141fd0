// Predicting from files: pictures, folders of them, and files of rows.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "io/labels.hpp"
#include "perceptile/committee.hpp"
#include "perceptile/io.hpp"

namespace perceptile {

/// With neither guesses nor an error, the picture is blank.
struct Prediction {
  std::string file;
  std::size_t row = 0;  ///< counted from 1; 0 for a picture
  std::optional<Guesses> guesses{};
  std::string error{};
};

struct PredictResult {
  std::vector<std::string> class_names;
  std::vector<Prediction> predictions;  ///< in the order of the files
  RowIds ids;                           ///< those of the last file of rows
  /// For the first predictions that had one, the index of each and the image that the models were given.
  std::vector<std::pair<std::size_t, Split>> images;
};

struct PredictOptions {
  Device device;
  Averaging averaging{};
  Framing framing{};
  LoadOptions reading{};            ///< for files of rows; its `note` gets every note
  std::size_t images_to_keep = 0;   ///< how many of the first predictions keep their image
  std::filesystem::path skipped{};  ///< a file to pass over, such as an earlier output that *.png brings in
  /// Called as soon as a file turns out to be unreadable.
  std::function<void(const std::string& message)> on_failure{};
};

/// The framing of that `name`, or else that of the first model. `files` are the models' names for `note`.
Framing choose_framing(const Committee& committee, const std::vector<std::string>& files,
                       const std::optional<std::string>& name,
                       const std::function<void(const std::string&)>& note);

/// A file that cannot be read gets a prediction with an error. Only other failures throw.
PredictResult predict_files(const Committee& committee, const std::vector<std::string>& paths,
                            const PredictOptions& options);

}  // namespace perceptile
