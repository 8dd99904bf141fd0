// A run's history, and the file metrics.csv that holds it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "perceptile/trainer.hpp"

namespace perceptile {

/// Calls `visit(column, field)` in the order of metrics.csv and of the state file.
void visit_metrics(auto& row, auto visit) {
  visit("epoch", row.epoch);
  visit("rate", row.rate);
  visit("train_loss", row.train_loss);
  visit("train_errors", row.train_errors);
  visit("validation_errors", row.validation_errors);
  visit("best", row.best);
  visit("engine", row.engine);
  visit("mean_block", row.mean_block);
  visit("mean_sweeps", row.mean_sweeps);
  visit("train_seconds", row.train_seconds);
}

/// `test_errors` is empty, or makes one more column.
std::string metrics_csv(std::span<const EpochStats> history, std::span<const std::int64_t> test_errors = {});
/// Goes by the names of the columns. An Error names the file and the line.
std::vector<EpochStats> read_metrics(const std::filesystem::path& file);

double train_seconds(std::span<const EpochStats> history);
/// The one that ran the most epochs, or `otherwise` if none has run.
Engine busiest_engine(std::span<const EpochStats> history, Engine otherwise);

}  // namespace perceptile
