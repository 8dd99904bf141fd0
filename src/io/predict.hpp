// Predicting from files: pictures, folders of them, and files of rows.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "perceptile/committee.hpp"
#include "perceptile/io.hpp"

namespace perceptile {

/// A file to predict from, or a path that could not be listed.
struct PredictInput {
  std::string file;
  bool is_picture = false;
  std::string error{};
};

/// The views last only as long as the call that is given them.
struct Prediction {
  std::string_view file;
  std::size_t row = 0;  ///< counted from 1; 0 for a picture
  std::size_t last_row = 0;
  std::string_view id_name{};  ///< of its file's column of ids, if it has a name
  const std::string* id = nullptr;
  std::optional<Guesses> guesses{};
  std::span<const float> probabilities{};  ///< of each class, if they were asked for
  std::span<const double> values{};        ///< of each target, in place of guesses
  std::string_view error{};

  [[nodiscard]] bool is_blank() const { return !guesses && values.empty() && error.empty(); }
};

struct PredictResult {
  std::size_t count = 0;
  std::size_t failures = 0;
  /// For the first predictions that had one, the index of each and the image that the models were given.
  std::vector<std::pair<std::size_t, Split>> images;
};

struct PredictOptions {
  Device device;
  Averaging averaging{};
  InputFormat format{};   ///< from `choose_format`
  LoadOptions reading{};  ///< its `model` is the committee's first
  bool probabilities = false;
  std::size_t images_to_keep = 0;  ///< how many of the first predictions keep their image
};

/// The first model's format, with the framing of that `name` if there is one. `files` are the models' names
/// for `note`.
InputFormat choose_format(const Committee& committee, const std::vector<std::string>& files,
                          const std::optional<std::string>& name,
                          const std::function<void(const std::string&)>& note);

/// Replaces each folder by its pictures. `skipped` is passed over, such as an earlier output that *.png
/// brings in.
std::vector<PredictInput> list_inputs(const std::vector<std::string>& paths,
                                      const std::filesystem::path& skipped);

/// Calls `use` with each prediction, in the order of the inputs. A file that cannot be read gets one with an
/// error. Only other failures throw.
PredictResult predict_files(const Committee& committee, std::span<const PredictInput> inputs,
                            const PredictOptions& options, const std::function<void(const Prediction&)>& use);

}  // namespace perceptile
