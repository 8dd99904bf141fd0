// One function, from its text to a verdict on each of its translations.
#pragma once

#include <optional>

#include "translate/tester/tester.hpp"

namespace perceptile::translate {

struct Settings {
  testbed::Options options;
  std::string operation;  ///< whose descriptor to add
  bool is_strict = false;
  std::vector<std::filesystem::path> include_folders;
};

struct Sample {
  std::string label;                       ///< a file, or a line of one
  std::optional<std::string> candidate{};  ///< with none, the compiler translates
};

struct Problem {
  std::string text;
  std::filesystem::path path = "source.cpp";
  std::string function{};
  std::vector<Sample> samples{};
};

struct Attempt {
  std::string label;
  std::string function{};
  Judgement judgement{};
  bool is_bad_input = false;  ///< the function does not parse, or cannot be an oracle
  std::vector<std::string> notes{};
  std::optional<testbed::bundle::Bundle> bundle{};  ///< if it is verified

  [[nodiscard]] bool is(Judgement::Status status) const { return judgement.status == status; }
};

/// One for each sample.
std::vector<Attempt> attempt(const Problem& problem, const Settings& settings);

}  // namespace perceptile::translate
