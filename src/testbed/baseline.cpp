#include "testbed/baseline.hpp"

#include "util/json_file.hpp"

namespace perceptile::testbed {
namespace {

using Json = nlohmann::ordered_json;

constexpr JsonFormat baseline_format{"a baseline", "perceptile-baseline", 1};

Change change_of(const std::string& name, const Baseline::Kernel& saved, const Baseline::Kernel& now) {
  constexpr double worst_for_one_case = 1.25;
  std::vector<Interval> ratios;
  std::string slow_case;
  for (const auto& [case_name, then] : saved.ratios) {
    const auto found = now.ratios.find(case_name);
    if (found == now.ratios.end() || saved.peer != now.peer) continue;
    const Interval& current = found->second;
    ratios.push_back({current.value / then.value, current.low / then.high, current.high / then.low});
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

Baseline Baseline::load(const std::filesystem::path& file) {
  return read_json_file(file, baseline_format, [](const Json& json) {
    Baseline baseline{json.at("card"), {}};
    for (const auto& [name, entry] : json.at("kernels").items()) {
      Kernel& kernel = baseline.kernels[name] = {entry.at("passed"), entry.at("peer"), {}};
      for (const auto& [case_name, timed] : entry.at("cases").items()) {
        const Interval ratio =
            kernel.ratios[case_name] = {timed.at("ratio"), timed.at("low"), timed.at("high")};
        if (ratio.low <= 0 || ratio.low > ratio.value || ratio.value > ratio.high)
          throw Error(fmt::format("the interval of '{}' is not positive and in order", case_name));
      }
    }
    return baseline;
  });
}

void Baseline::save(const std::filesystem::path& file) const {
  Json json{
      {"format", baseline_format.name}, {"format_version", baseline_format.newest_version}, {"card", card}};
  for (const auto& [name, kernel] : kernels) {
    Json& entry =
        json["kernels"][name] = {{"passed", kernel.passed}, {"peer", kernel.peer}, {"cases", Json::object()}};
    for (const auto& [case_name, ratio] : kernel.ratios)
      entry["cases"][case_name] = {{"ratio", ratio.value}, {"low", ratio.low}, {"high", ratio.high}};
  }
  write_atomically(file, json_text(json));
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
