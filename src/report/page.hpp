// A run as one HTML page, which needs no other file, no network and no script.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "perceptile/trainer.hpp"
#include "report/test_sections.hpp"

namespace perceptile::report {

struct Fact {
  std::string name;
  std::string value;
  std::string detail;
};

/// The strings are plain text in UTF-8.
struct Page {
  std::string title;
  std::vector<std::string> notes;  ///< what a reader must know before trusting the figures
  std::vector<Fact> facts;
  std::string command;
  Recipe recipe;
  std::vector<EpochStats> history;
  int best_epoch = 0;
  std::size_t train_count = 0;    ///< without the holdout; 0 if it is not known
  std::size_t holdout_count = 0;  ///< known if `train_count` is
  const Model* model = nullptr;
  const Dataset* data = nullptr;  ///< without the holdout; null if it is not at hand
  const Split* tested = nullptr;  ///< one of its splits, its holdout, or null
  Scored scored;                  ///< the model's guesses on `tested`
};

/// Near the start of every page.
inline constexpr std::string_view page_signature = "<meta name='generator' content='Perceptile'>";

std::string to_html(const Page& page);

}  // namespace perceptile::report
