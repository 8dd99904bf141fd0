// One function, from its text to a verdict on each of its translations.
#pragma once

#include <optional>

#include "translate/llm/conversation.hpp"
#include "translate/tester/tester.hpp"

namespace perceptile::translate {

struct Settings {
  testbed::Options options;
  std::string operation;  ///< whose descriptor to add
  bool is_strict = false;
  std::vector<std::filesystem::path> include_folders;

  Endpoint endpoint;  ///< with no URL, there is no model
  bool skips_compiler = false;
  int samples = 1, repairs = 2, extra_inputs = 5;
  bool wants_all_samples = false;  ///< even after one is verified
  std::uint32_t round = 0;         ///< with the seed, it sets the model's
  std::vector<Exchange> translation_examples, input_examples;
};

enum class Direction : std::uint8_t { to_cuda, from_cuda, from_fortran };
/// By the name's ending.
Direction direction_of(const std::filesystem::path& file);

struct Sample {
  std::string label;                       ///< a file, or a line of one
  std::optional<std::string> candidate{};  ///< with none, the compiler or the model translates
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
  std::string_view translator{};  ///< "compiler", "model" or "candidate"
  std::string translation{};
  Judgement judgement{};
  bool is_bad_input = false;   ///< the function does not parse, or cannot be an oracle
  bool is_unanswered = false;  ///< the model's endpoint failed
  std::vector<std::string> notes{};
  std::optional<testbed::bundle::Bundle> bundle{};  ///< if it is verified CUDA
  Exchange translated{}, tested{};  ///< what the model was asked, and what was kept of its answers

  [[nodiscard]] bool is(Judgement::Status status) const { return judgement.status == status; }
};

/// One for each of the problem's samples, or for each that the model makes in its place.
std::vector<Attempt> attempt(const Problem& problem, const Settings& settings);

}  // namespace perceptile::translate
