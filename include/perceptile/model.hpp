#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "perceptile/dataset.hpp"
#include "perceptile/error.hpp"
#include "perceptile/framing.hpp"
#include "perceptile/network.hpp"

namespace perceptile {

/// What a net takes.
enum class InputKind : std::uint8_t {
  images,   ///< resized and mapped as its `InputMapping` says
  table,    ///< rows whose columns are matched by name and encoded, as its `Feature`s say
  vectors,  ///< the caller's rows, as they are
};

/// A net of images was given a table, or the other way round.
class InputMismatch : public Error {
 public:
  using Error::Error;
};

/// A net and all that is needed to predict with it.
class Model {
 public:
  /// `parameters` is laid out as `network` says. `recipe_json` records how they were trained and may be
  /// empty. A regression has `targets`, and their names as `class_names`. Throws an Error if the sizes
  /// disagree.
  Model(Network network, std::vector<float> parameters, InputMapping input,
        std::vector<std::string> class_names, std::string recipe_json = {},
        std::vector<Feature> features = {}, std::vector<Feature> targets = {});

  static Model load(const std::filesystem::path& file);
  /// Writes a safetensors file. An existing file is replaced whole or not at all.
  void save(const std::filesystem::path& file) const;

  [[nodiscard]] const Network& network() const { return network_; }
  [[nodiscard]] std::span<const float> parameters() const { return parameters_; }
  [[nodiscard]] InputKind input_kind() const { return input_kind_; }
  [[nodiscard]] const InputMapping& input() const { return input_; }
  [[nodiscard]] const std::vector<std::string>& class_names() const { return class_names_; }
  [[nodiscard]] const std::string& recipe_json() const { return recipe_json_; }
  /// One for each column that it takes if the net was trained on a table, and otherwise none.
  [[nodiscard]] const std::vector<Feature>& features() const { return features_; }
  /// One for each output of a regression, and otherwise none.
  [[nodiscard]] const std::vector<Feature>& targets() const { return targets_; }
  [[nodiscard]] bool is_regression() const { return !targets_.empty(); }
  /// How its training files were read, as far as that is known.
  [[nodiscard]] const InputFormat& format() const { return format_; }
  /// Throws an Error if a value is out of range, or if a model of a table is given a framing.
  void set_format(InputFormat format);
  /// How its training images showed their subject, if that is known: what `frame_picture` should be given.
  [[nodiscard]] const std::optional<Framing>& framing() const { return format_.framing; }
  void set_framing(const std::optional<Framing>& framing);
  /// If it held out whole groups, a fingerprint of which training samples shared one; otherwise empty.
  [[nodiscard]] const std::string& groups_digest() const { return groups_digest_; }
  void set_groups_digest(const std::string& digest) { groups_digest_ = digest; }

  /// What `scores` takes, [rows, inputs]: images treated as `input` says, or a table's columns matched by
  /// name and encoded. The labels are not used. Throws InputMismatch if the model takes the other kind.
  [[nodiscard]] std::vector<float> inputs_for(const Split& split) const;
  /// The last layer's values before any squashing, [rows, classes], for inputs that are already mapped,
  /// [rows, inputs]. It runs on the CPU, with as many of its threads as the work keeps busy, and is safe from
  /// many threads at once. Throws an Error if an input is not finite.
  [[nodiscard]] std::vector<float> scores(std::span<const float> inputs) const;
  /// The class with the highest score, for each row. Throws an Error for a regression.
  [[nodiscard]] std::vector<std::int32_t> predict(std::span<const float> inputs) const;
  /// A regression's predictions in the targets' own units, [rows, targets]. Throws an Error for a classifier.
  [[nodiscard]] std::vector<double> values(std::span<const float> inputs) const;

 private:
  Network network_;
  std::vector<float> parameters_;
  InputMapping input_;
  std::vector<std::string> class_names_;
  std::string recipe_json_;
  std::vector<Feature> features_;
  std::vector<Feature> targets_;
  InputKind input_kind_;
  InputFormat format_;
  std::string groups_digest_;
};

}  // namespace perceptile
