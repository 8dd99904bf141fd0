// A run's folder, read back and scored: all that a page is made from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "perceptile/trainer.hpp"
#include "report/report.hpp"
#include "run/record.hpp"

namespace perceptile::report {

/// What some samples were to a run.
enum class Role : std::uint8_t { training, holdout, validation, test };

std::string_view role_name(Role role);

/// The strings are plain text in UTF-8.
struct SavedRun {
  std::filesystem::path folder;
  Model model;
  Recipe recipe;
  std::vector<EpochStats> history;
  RunRecord record{};
  std::string command{};
  std::vector<std::string> notes{};  ///< what a reader must know before trusting the figures

  std::size_t train_count = 0;         ///< without the holdout; 0 if it is not known
  Role epoch_role = Role::training;    ///< of the samples that were scored after each epoch
  std::size_t epoch_scored_count = 0;  ///< how many those were; 0 if it is not known

  /// Nothing if the data is not at hand. Its training split lacks the holdout.
  std::optional<Dataset> data{};
  Role role = Role::test;                  ///< of `scored()`
  std::optional<Evaluation> evaluation{};  ///< of the model on `scored()`

  /// If `data` has no source, the run's record says which data it had.
  static SavedRun read(const std::filesystem::path& folder, const DataFlags& data, const DataLoader& load);

  [[nodiscard]] const Split& scored() const { return data->test ? *data->test : data->train; }
};

}  // namespace perceptile::report
