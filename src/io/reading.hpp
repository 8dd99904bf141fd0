// What a reader is told about the file at hand.
#pragma once

#include <fmt/format.h>

#include <optional>
#include <string>

#include "io/schema.hpp"
#include "perceptile/io.hpp"

namespace perceptile {

struct Reading {
  const LoadOptions* options;
  std::string file{};
  bool labels_elsewhere = false;  ///< the labels have their own file, so no column is guessed
  bool labels_wanted = true;      ///< if not, a column of labels is skipped
  std::optional<Schema> schema{};
  bool groups_wanted = false;    ///< if not, a column of groups is skipped, and may be absent
  const Model* model = nullptr;  ///< the one that the samples are for, if there is one
  /// How the training pictures were read, if these are to match them.
  const InputFormat* pictures = nullptr;

  /// The schema's, or else the flag's.
  [[nodiscard]] std::optional<Task> task() const {
    return schema && schema->task ? schema->task : options->task;
  }

  void note(const std::string& text) const {
    if (options->note) options->note(fmt::format("{}: {}", file, text));
  }
};

}  // namespace perceptile
