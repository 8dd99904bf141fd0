#include "testbed/baseline.hpp"

namespace perceptile::testbed {
namespace {

Change change_of(const std::string& name, const Baseline::Kernel& saved, const Baseline::Kernel& now) {
  constexpr double worst_for_one_case = 1.25;
  std::vector<Interval> ratios;
  std::string slow_case;
  for (const auto& [case_name, then] : saved.ratios) {
    const auto found = now.ratios.find(case_name);
    if (found == now.ratios.end() || saved.peer != now.peer) continue;
    const Interval& own = found->second;
    ratios.push_back({own.value / then.value, own.low / then.high, own.high / then.low});
    if (ratios.back().low > worst_for_one_case) slow_case = case_name;
  }
  if (ratios.empty()) return {name, Change::Kind::not_compared, {}, "no case was timed in both runs"};
  const Interval mean = geometric_mean(ratios);
  if (!slow_case.empty()) return {name, Change::Kind::slower, mean, "over 25% slower on " + slow_case};
  return {name,
          mean.low > 1    ? Change::Kind::slower
          : mean.high < 1 ? Change::Kind::faster
                          : Change::Kind::none,
          mean};
}

}  // namespace

std::string Baseline::key_of(const Verdict& verdict) {
  return std::filesystem::path(verdict.source).filename().string();
}

Baseline Baseline::of(const std::vector<Verdict>& verdicts, const Options& options) {
  Baseline baseline{options.gpu ? options.gpu->name : "host", {}};
  for (const Verdict& verdict : verdicts) {
    Kernel& kernel = baseline.kernels[key_of(verdict)];
    kernel.passed = verdict.kind == Verdict::Kind::pass;
    if (verdict.timings.empty()) continue;
    kernel.peer = verdict.timings[0].peer;
    for (const TimedCase& timed : verdict.timings[0].cases) {
      if (timed.warm.to_peer) kernel.ratios[timed.name] = *timed.warm.to_peer;
    }
  }
  return baseline;
}

std::vector<Change> compare(const Baseline& saved, const Baseline& now) {
  std::vector<Change> changes;
  for (const auto& [name, then] : saved.kernels) {
    if (!then.passed) continue;
    const auto found = now.kernels.find(name);
    if (found == now.kernels.end() || !found->second.passed) {
      changes.push_back({name,
                         Change::Kind::lost,
                         {},
                         found == now.kernels.end() ? "it is missing" : "it no longer passes"});
    } else if (saved.card != now.card) {
      changes.push_back(
          {name, Change::Kind::not_compared, {}, "the baseline is from another device, " + saved.card});
    } else {
      changes.push_back(change_of(name, then, found->second));
    }
  }
  return changes;
}

}  // namespace perceptile::testbed
