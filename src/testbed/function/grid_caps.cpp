#include "testbed/function/grid_caps.hpp"

namespace perceptile::testbed::function {
namespace {

constexpr std::int64_t first_size = 1 << 4, last_size = 1 << 28;

/// A bit for each launch of the case whose grid needs no loop, since it grows up to `cap` and does not stay
/// there. 0 unless all the others are so large in this case that a cut shows their loops.
std::uint64_t uncapped_launches(Session& shim, const Expectation& expectation, std::size_t parameter,
                                std::int64_t cap) {
  const auto size = static_cast<std::int64_t>(expectation.input().arguments[parameter].value);
  const std::vector<std::uint64_t> own = shim.grids_with(expectation, parameter, size);
  const std::vector<std::uint64_t> below = shim.grids_with(expectation, parameter, cap / 2);
  const std::vector<std::uint64_t> at_cap = shim.grids_with(expectation, parameter, cap);
  const std::vector<std::uint64_t> beyond = shim.grids_with(expectation, parameter, 2 * cap);
  if (below.size() != own.size() || at_cap.size() != own.size() || beyond.size() != own.size()) return 0;
  std::uint64_t uncapped = 0;
  for (std::size_t launch = 0; launch < own.size(); ++launch) {
    const bool grows = below[launch] < at_cap[launch] && at_cap[launch] != beyond[launch];
    if (!grows && own[launch] < at_cap[launch] && own[launch] <= few_blocks) return 0;
    uncapped |= std::uint64_t{grows} << launch;
  }
  return uncapped;
}

bool loops_over_grid(Session& shim, Expectation& expectation, std::uint64_t spared) try {
  const auto cut = [&](Invoke& question) {
    question.max_grid = few_blocks;
    question.spared_launches = spared;
  };
  return shim.check(expectation, cut).is_conclusive;
} catch (const Rejection&) {
  return false;
}

}  // namespace

std::int64_t grid_cap(const std::function<std::vector<std::uint64_t>(std::int64_t size)>& grids_with) {
  std::int64_t cap = 0;
  std::array<std::vector<std::uint64_t>, 3> grids;  // at a quarter of the size, at half, and at the size
  for (std::int64_t size = first_size; size <= last_size; size *= 2) {
    grids = {std::move(grids[1]), std::move(grids[2]), grids_with(size)};
    if (grids[2].empty()) break;
    if (grids[0].size() != grids[2].size() || grids[1].size() != grids[2].size()) continue;
    for (std::size_t launch = 0; launch < grids[2].size(); ++launch) {
      if (grids[0][launch] < grids[1][launch] && grids[1][launch] == grids[2][launch]) cap = size / 2;
    }
  }
  return cap;
}

Finding check_grid_caps(Session& shim, Session& runner, Oracle& oracle, std::span<Expectation* const> cases) {
  const auto base = std::ranges::find_if(
      cases, [](const Expectation* one) { return one->traced().total(&Footprint::changed) > 0; });
  const std::vector<Parameter>& parameters = oracle.function().parameters;
  std::string detail = "no grid is capped above the cases' sizes";
  for (std::size_t i = 0; i < parameters.size() && base != cases.end(); ++i) {
    if (parameters[i].is_array || is_real(parameters[i].scalar()) || parameters[i].bytes < 4) continue;
    const auto size_in = [&](const Expectation* one) { return one->input().arguments[i].value; };
    Expectation* longest = std::ranges::max(cases, {}, size_in);
    const std::int64_t cap = grid_cap([&](std::int64_t size) { return shim.grids_with(**base, i, size); });
    if (size_in(longest) > static_cast<double>(cap) || cap == 0) continue;
    detail = "its kernels are right past the cap on their grid";
    if (loops_over_grid(shim, *longest, uncapped_launches(shim, *longest, i, cap))) continue;

    Input input = longest->input();
    input.arguments[i].value = static_cast<double>(cap) * 1.01 + 1;
    const std::string untried = fmt::format(
        "its grid stops growing before {} = {}, and no larger case could be run", parameters[i].name, cap);
    Expectation beyond(oracle, input);
    if (!beyond.traced().fault.empty()) return not_run(untried);
    try {
      runner.check(beyond);
    } catch (Rejection& rejection) {
      if (rejection.cause == Failure::limit_exceeded) return not_run(untried);
      rejection.detail +=
          "\nIts grid is capped at this size, so each thread must loop over several elements.";
      throw;
    }
  }
  return {true, detail};
}

}  // namespace perceptile::testbed::function
