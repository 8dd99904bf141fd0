#include <random>

#include "testbed/search/proposers.hpp"
#include "testbed/search/tunables.hpp"

namespace perceptile::testbed::search {
namespace {

constexpr int max_draws = 2000;
constexpr std::size_t long_list = 4;

struct Parent {
  int number;
  Tunables tunables;
};

std::vector<Parent> parents_in(const Archive& archive) {
  std::vector<Parent> parents;
  for (const Candidate* candidate : archive.verified()) {
    try {
      if (Tunables tunables(candidate->text); !tunables.list.empty())
        parents.push_back({candidate->number, tunables});
    } catch (const Error&) {
      continue;  // another proposer wrote the comment wrongly
    }
  }
  return parents;
}

/// A constant that starts at one end of a long list is first tried at the other, which brackets its effect.
std::optional<Draft> next_extreme(const Archive& archive, const Parent& start) {
  for (std::size_t i = 0; i < start.tunables.list.size(); ++i) {
    Tunables child = start.tunables;
    Tunable& tunable = child.list[i];
    const std::size_t last = tunable.choices.size() - 1;
    if (last + 1 < long_list || (tunable.chosen != 0 && tunable.chosen != last)) continue;
    tunable.chosen = last - tunable.chosen;
    if (std::string text = child.text(); archive.with_text(text) == nullptr)
      return Draft{{start.number}, [text] { return text; }, true};
  }
  return {};
}

std::optional<Draft> next_variation(const Archive& archive, const Ticket& ticket) {
  const std::vector<Parent> parents = parents_in(archive);
  const auto start = std::ranges::find(parents, 0, &Parent::number);
  if (auto extreme = start != parents.end() ? next_extreme(archive, *start) : std::nullopt) return extreme;
  std::mt19937 random(ticket.seed);
  const auto below = [&](std::size_t count) { return random() % count; };
  // The draws stray further from the fastest kernels as they fail to find a new one.
  for (int draw = 0; draw < max_draws && !parents.empty(); ++draw) {
    const std::size_t reach = std::min<std::size_t>(parents.size(), 3 + draw / 20);
    const Parent& first = parents[std::min(below(reach), below(reach))];
    const Parent& second = parents[below(reach)];
    Tunables child = first.tunables;
    std::vector<int> numbers{first.number};
    const bool crosses = &first != &second && child.has_same_code(second.tunables) && below(3) == 0;
    if (crosses) {
      numbers.push_back(second.number);
      for (std::size_t i = 0; i < child.list.size(); ++i) {
        if (below(2) == 0) child.list[i] = second.tunables.list[i];
      }
    }
    for (std::size_t changes = crosses ? 0 : 1 + below(2 + draw / 50); changes > 0; --changes) {
      Tunable& tunable = child.list[below(child.list.size())];
      tunable.chosen = below(tunable.choices.size());
    }
    if (std::string text = child.text(); archive.with_text(text) == nullptr)
      return Draft{numbers, [text] { return text; }, true};
  }
  return {};
}

}  // namespace

Proposer parameter_proposer() { return {"parameters", next_variation}; }

}  // namespace perceptile::testbed::search
