#include "translate/coverify/examples.hpp"

#include <map>
#include <set>

namespace perceptile::translate {
namespace {

constexpr std::size_t max_examples = 2;

/// The Jaccard similarity of two texts' sets of 4-grams.
double similarity(std::string_view one, std::string_view other) {
  std::set<std::string_view> ours;
  std::set<std::string_view> theirs;
  for (std::size_t at = 0; at < one.size(); ++at) ours.insert(one.substr(at, 4));
  for (std::size_t at = 0; at < other.size(); ++at) theirs.insert(other.substr(at, 4));
  const auto shared = std::ranges::count_if(ours, [&](std::string_view run) { return theirs.contains(run); });
  return static_cast<double>(shared) / static_cast<double>(ours.size() + theirs.size() - shared + 1);
}

using Ranking = std::multimap<double, const Exchange*, std::greater<>>;

std::vector<Exchange> best_of(const Ranking& ranking) {
  std::vector<Exchange> best;
  for (const auto& [share, exchange] : ranking) {
    if (best.size() < max_examples && !exchange->answer.empty()) best.push_back(*exchange);
  }
  return best;
}

}  // namespace

Settings with_examples(Settings settings, const Problem& problem, const std::vector<Record>& verified) {
  const Direction direction = direction_of(problem.path);
  Ranking translations;
  Ranking tests;
  for (const Record& record : verified) {
    if (direction_of(record.problem->path) == direction) {
      const double share = similarity(problem.text, record.problem->text);
      translations.emplace(share, &record.translated);
      tests.emplace(share, &record.tested);
    } else if (direction == Direction::from_cuda) {
      translations.emplace(similarity(problem.text, record.translated.answer), &record.reversed);
    }
  }
  settings.translation_examples = best_of(translations);
  settings.input_examples = best_of(tests);
  return settings;
}

}  // namespace perceptile::translate
