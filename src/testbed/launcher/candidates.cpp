#include "testbed/launcher/candidates.hpp"

#include <cmath>

#include "testbed/operation/gates/shapes.hpp"

namespace perceptile::testbed::launcher {
namespace {

/// Round and ragged by turns, since a launcher may test for either.
constexpr auto usual_lengths = std::to_array<std::int64_t>(
    {1,    2,    3,    4,    8,    13,   16,     17,     31,     32,     33,     48,      63,       64,
     65,   100,  127,  128,  129,  192,  256,    259,    384,    512,    515,    768,     1000,     1024,
     1031, 2048, 2053, 4096, 4099, 8192, 12'301, 32'768, 33'000, 65'536, 70'001, 262'147, 1'000'000});
constexpr std::int64_t max_length = 1'000'000;
constexpr double cost_of_element = 12, cost_of_call = 20'000;
/// Beyond this, a 32-bit index would overflow in the reference too.
constexpr double max_elements = 1e9;

}  // namespace

Candidates::Candidates(const Convention& convention, const Session* shim, std::uint64_t seed)
    : convention_(convention), domain_(*convention.domain), seed_(seed), random_(seed) {
  for (std::size_t shape = 0; shape < domain_.shape_count(); ++shape) {
    const Case pinned = domain_.fitted(domain_.draw(random_), shape);
    if (places_.emplace(pinned.scalars, all_.size()).second) all_.push_back({pinned, Rank::pinned});
  }
  add_corners();
  const std::vector<std::int64_t> constants = gates::sizes_among(domain_.constants(), max_length - 1);
  std::set<std::int64_t> tiles;
  for (const std::int64_t constant : constants) {
    for (const std::int64_t length : {constant, constant + 1}) add_lengths(length, Rank::from_constant);
    for (const std::int64_t other : constants)
      tiles.insert({constant - 1, 2 * constant + 1, constant * other + 1});
  }
  std::set<std::int64_t> lengths(usual_lengths.begin(), usual_lengths.end());
  constexpr std::size_t max_tiles = 40;
  std::erase_if(tiles, [](std::int64_t length) { return length > max_length; });
  std::ranges::sample(tiles, std::inserter(lengths, lengths.end()), max_tiles, random_);
  for (const std::int64_t length : lengths) add_lengths(length, Rank::other);
  add_sweeps();
  if (shim != nullptr) rehearse(*shim);
}

void Candidates::add(Case test_case, Rank rank) {
  unpinned_.push_back(domain_.completed(test_case));
  test_case = domain_.fitted(std::move(test_case), random_());
  if (domain_.elements_of(test_case) > max_elements) return;
  if (places_.emplace(test_case.scalars, all_.size()).second) all_.push_back({std::move(test_case), rank});
}

/// Each corner of each scalar at two sizes, and each pairing of 0 and 1.
void Candidates::add_corners() {
  const auto corners = domain_.corners();
  const auto draw = [&](bool is_larger) {
    Case test_case = domain_.draw(random_);
    const auto axes = static_cast<double>(domain_.sizes().size());
    for (const std::size_t size : domain_.sizes())
      test_case.scalars[size] += is_larger ? std::round(std::pow(4e4, 1 / std::max(axes, 1.5))) : 0;
    return test_case;
  };
  add(draw(false), Rank::corner);
  for (const auto& [index, values] : corners) {
    for (std::size_t turn = 0; turn < 2 * values.size(); ++turn) {
      Case test_case = draw(turn % 2 != 0);
      test_case.scalars[index] = values[turn / 2];
      add(test_case, turn < 8 ? Rank::corner : Rank::from_constant);
      for (const auto& [other, unused] : corners) {
        Case pair = draw(false);
        pair.scalars[index] = values[turn / 2];
        pair.scalars[other] = static_cast<double>(turn % 2);
        if (other > index && turn < 4) add(pair, Rank::corner);
      }
    }
  }
}

/// Along each size alone, along each pair, and along all of them.
void Candidates::add_lengths(std::int64_t length, Rank rank) {
  const std::vector<std::size_t>& sizes = domain_.sizes();
  const auto corners = domain_.corners();
  const auto along = [&](std::span<const std::size_t> chosen, bool is_ragged) {
    Case test_case = domain_.draw(random_);
    // Whatever follows a launcher's test of one size may test another for a multiple.
    const std::uint64_t others = random_() % 4;
    for (const std::size_t size : sizes) test_case.scalars[size] = others == 0 ? 8 : test_case.scalars[size];
    for (const std::size_t size : chosen)
      test_case.scalars[size] = static_cast<double>(length + (is_ragged ? random_() % (length / 2 + 2) : 0));
    for (const auto& [index, values] : corners) {
      if (random_() % 4 == 0) test_case.scalars[index] = values[random_() % 2];
    }
    add(test_case, is_ragged ? Rank::other : rank);
  };
  // A long case is affordable only if it is thin.
  for (std::size_t i = 0; i < sizes.size() && length > 2000; ++i) {
    Case thin = domain_.draw(random_);
    for (const std::size_t size : sizes)
      thin.scalars[size] = size == sizes[i] ? static_cast<double>(length) : 2;
    add(thin, rank);
  }
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    along(std::array{sizes[i]}, false);
    for (std::size_t j = 0; j < i && sizes.size() > 2 && length > 16; ++j) {
      if (random_() % (sizes.size() - 2) == 0) along(std::array{sizes[i], sizes[j]}, false);
    }
  }
  along(sizes, false);
  along(sizes, true);
}

void Candidates::add_sweeps() {
  for (const std::size_t swept : domain_.sizes()) {
    for (std::int64_t length = 5; length < gates::swept_lengths; ++length) {
      Case test_case = domain_.draw(random_);
      for (const std::size_t size : domain_.sizes())
        test_case.scalars[size] = size == swept ? static_cast<double>(length) : 3;
      add(test_case, Rank::swept);
    }
  }
}

std::vector<Case> Candidates::swept() const {
  constexpr double max_cost = 10 * cost_of_call;
  std::vector<Case> cases;
  for (const Candidate& candidate : all_) {
    if (candidate.rank == Rank::swept && candidate.route != 0 && cost_of(candidate, {0, 1}) <= max_cost)
      cases.push_back(candidate.test_case);
  }
  return cases;
}

std::vector<std::vector<function::Operand>> Candidates::calls() const {
  std::vector<std::vector<function::Operand>> calls;
  calls.reserve(all_.size());
  for (const Candidate& candidate : all_) calls.push_back(convention_.operands_of(candidate.test_case));
  return calls;
}

void Candidates::rehearse(const Session& shim) {
  const function::Rehearse::Answer routes = shim.rehearse(calls());
  for (std::size_t i = 0; i < routes.size(); ++i) {
    all_[i].route = routes[i].hash;
    all_[i].threads = static_cast<double>(routes[i].threads);
    if (routes[i].hash == 0) declined_.push_back(all_[i].test_case);
  }
}

double Candidates::cost_of(const Candidate& candidate, Budget budget) const {
  return cost_of_call + domain_.accesses_of(candidate.test_case) +
         cost_of_element * domain_.elements_of(candidate.test_case) + budget.for_thread * candidate.threads;
}

double Candidates::cost_of(const Case& test_case, Budget budget) const {
  const auto place = places_.find(test_case.scalars);
  return cost_of(place != places_.end() ? all_[place->second] : Candidate{test_case, Rank::other}, budget);
}

std::vector<Case> Candidates::of_each_route() const {
  constexpr Budget typical{0, 30};
  // A size of 1 hides most faults, so a route is taken with it only if it has nothing else.
  const auto rank = [&](const Candidate* one) {
    const auto is_one = [&](std::size_t size) { return one->test_case.scalars[size] == 1; };
    return std::pair(std::ranges::any_of(domain_.sizes(), is_one), cost_of(*one, typical));
  };
  std::map<std::uint64_t, const Candidate*> best;
  for (const Candidate& candidate : all_) {
    const Candidate*& known = best.try_emplace(candidate.route, &candidate).first->second;
    known = std::ranges::min(known, &candidate, {}, rank);
  }
  // A route's hash differs from run to run, so the order is that of the candidates.
  std::vector<Case> cases;
  for (const Candidate& candidate : all_) {
    if (candidate.route != 0 && best.at(candidate.route) == &candidate) cases.push_back(candidate.test_case);
  }
  std::ranges::stable_sort(cases, {}, [&](const Case& test_case) { return cost_of(test_case, typical); });
  return cases;
}

std::vector<Case> Candidates::longest(Budget budget) const {
  std::vector<Case> cases;
  for (const std::size_t size : domain_.sizes()) {
    const auto rank = [&](const Candidate& one) {
      const double cost = cost_of(one, budget);
      return std::tuple(one.route != 0 && cost <= budget.total, one.test_case.scalars[size], -cost);
    };
    const Candidate& best = *std::ranges::max_element(all_, {}, rank);
    if (std::get<0>(rank(best)) && std::ranges::count(cases, best.test_case) == 0)
      cases.push_back(best.test_case);
  }
  return cases;
}

std::vector<Case> Candidates::choose(Budget budget, std::uint64_t salt) const {
  std::vector<const Candidate*> left;
  for (const Candidate& candidate : all_) {
    if (candidate.route != 0 && candidate.rank != Rank::swept) left.push_back(&candidate);
  }
  const auto cost = [&](const Candidate* candidate) { return cost_of(*candidate, budget); };
  std::ranges::stable_sort(left, {}, cost);
  std::vector<const Candidate*> chosen;
  /// Goes through those that are left, in their order, until `allowance` is spent.
  const auto take = [&](double allowance, const std::function<bool(const Candidate*)>& is_wanted) {
    std::erase_if(left, [&](const Candidate* candidate) {
      if (cost(candidate) > allowance || !is_wanted(candidate)) return false;
      allowance -= cost(candidate);
      chosen.push_back(candidate);
      return true;
    });
  };
  take(HUGE_VAL, [&](const Candidate* one) { return one->rank == Rank::pinned || chosen.empty(); });
  const std::vector<Case> routes = of_each_route();
  take(budget.total, [&](const Candidate* one) { return std::ranges::count(routes, one->test_case) > 0; });
  take(budget.total / 5, [](const Candidate* one) { return one->rank == Rank::corner; });
  take(budget.total / 3, [](const Candidate* one) { return one->rank == Rank::from_constant; });

  // The rest goes in equal shares to cases of each order of size, and within one by lot.
  std::ranges::shuffle(left, std::mt19937_64(function::scramble(seed_, static_cast<std::int64_t>(salt))));
  constexpr int orders = 6;
  constexpr int max_of_order = 30;
  for (int order = 0; order < orders; ++order) {
    const double most = std::ldexp(budget.total / 4, -2 * order);
    take(order == 0 ? most : budget.total / 10, [&, count = 0](const Candidate* one) mutable {
      return cost(one) <= most && (cost(one) > most / 4 || order + 1 == orders) && count++ < max_of_order;
    });
  }
  std::ranges::stable_sort(chosen, {}, cost);
  std::vector<Case> cases;
  std::ranges::transform(chosen, std::back_inserter(cases), &Candidate::test_case);
  return cases;
}

std::vector<std::vector<function::Operand>> Candidates::unpinned_calls() const {
  std::vector<std::vector<function::Operand>> calls;
  for (const Case& test_case : unpinned_) {
    if (domain_.elements_of(test_case) <= max_elements) calls.push_back(convention_.operands_of(test_case));
  }
  // What --set fixes is not among a case's free scalars.
  std::vector<double> values = domain_.constants();
  values.insert(values.end(), {0, 1});
  const std::size_t count = calls.size();
  for (std::size_t slot = 0; slot < convention_.binding->slots.size() && count > 0; ++slot) {
    if (!domain_.is_set(convention_.binding->slots[slot])) continue;
    for (std::size_t turn = 0; turn < std::max(count, values.size()); ++turn) {
      std::vector<function::Operand> call = calls[turn % count];
      const double value = values[turn % values.size()];
      // A block size of 0 would divide by it, and an array that is null can only be any other.
      if (value < 1 && !function::is_real(convention_.binding->slots[slot].type) && call[slot].whole > 1)
        continue;
      call[slot] = {static_cast<long long>(clamped(Scalar::i32, value)), value, 0};
      calls.push_back(std::move(call));
    }
  }
  return calls;
}

}  // namespace perceptile::testbed::launcher
