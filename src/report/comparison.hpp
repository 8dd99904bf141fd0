// Several runs on one HTML page.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "report/chart.hpp"
#include "report/saved_run.hpp"

namespace perceptile::report {

/// Keeps neither the models nor the data, so that many runs take the memory of one.
class Comparison {
 public:
  explicit Comparison(std::vector<std::string> notes) : first_notes_(std::move(notes)) {}

  void add(const SavedRun& run);

  /// These two need at least one run.
  [[nodiscard]] std::vector<std::string> notes() const;
  [[nodiscard]] std::string page() const;

 private:
  using Cells = std::vector<std::pair<std::string, std::string>>;  ///< each after its heading

  /// Fingerprints of a scored split.
  struct Samples {
    std::string answers;  ///< the labels or targets, in their order
    std::vector<std::string> columns;
    std::string digest;
  };

  struct Entry {
    std::string name;
    Cells figures;
    Cells settings;
    std::string command;
    std::vector<std::string> notes;
    std::size_t samples = 0;  ///< a place in `samples_`, from 1; 0 if it was not scored
  };

  std::size_t number_of_samples(const SavedRun& run);
  [[nodiscard]] Html figures_section() const;
  [[nodiscard]] Html settings_section() const;

  std::vector<std::string> first_notes_;
  std::vector<Entry> entries_;
  std::vector<Samples> samples_;
  bool columns_differ_ = false;
  std::vector<Chart> charts_;
};

}  // namespace perceptile::report
