#include "testbed/findings.hpp"

#include <nlohmann/json.hpp>

#include "perceptile/error.hpp"
#include "testbed/timing/speed.hpp"

namespace perceptile::testbed {
namespace {

using Json = nlohmann::ordered_json;

template <typename Value>
Value among(std::initializer_list<Value> values, const Json& name) {
  for (const Value value : values) {
    if (name == name_of(value)) return value;
  }
  throw Error(fmt::format("{} is not a status or a type", name.dump()));
}

Type type_named(const Json& name) {
  return among({Type::fp64, Type::fp32, Type::tf32, Type::fp16, Type::bf16}, name);
}

Verdict verdict_in(const Json& json) {
  Verdict verdict;
  json.at("file").get_to(verdict.source);
  json.at("seconds").get_to(verdict.seconds);
  json.at("replay").get_to(verdict.replay);
  verdict.reason = json.value("reason", "");
  verdict.note = json.value("note", "");
  if (json.contains("kernel")) {
    const Json& kernel = json.at("kernel");
    kernel.at("name").get_to(verdict.kernel_name);
    kernel.at("operation").get_to(verdict.reference);
    verdict.precision = {type_named(kernel.at("storage")), type_named(kernel.at("arithmetic"))};
  }
  for (const Json& gate : json.at("gates")) {
    GateResult& result = verdict.gates.emplace_back(
        GateResult{gate.at("name"), among({Status::pass, Status::fail, Status::not_run}, gate.at("status")),
                   gate.at("detail"), gate.at("seconds")});
    if (gate.contains("budget_used")) result.budget_used = gate.at("budget_used");
    result.failing_case = gate.value("case", "");
  }
  if (std::ranges::count(verdict.gates, "rounding", &GateResult::name) == 0)
    throw Error("it has no rounding gate");
  const std::vector<std::string> tried = json.at("tried");
  if (!tried.empty())
    verdict.coverage = {tried, {}, tried.front() + (tried.size() > 1 ? " and others" : ""), {}};
  Timing timing{.baseline = json.at("baseline")};
  for (const Json& timed : json.at("timed"))
    timing.cases.push_back({.name = timed.at("name"),
                            .calls_per_graph = 1,
                            .bytes = timed.at("bytes"),
                            .cold = speed_of(timed.at("cold")),
                            .warm = speed_of(timed.at("warm"))});
  if (!timing.cases.empty()) {
    timing.overall = overall_of(timing.cases);
    verdict.timings.push_back(std::move(timing));
  }
  if (verdict.reason.empty() && verdict.gate("rounding").status == Status::not_run)
    verdict.reason = "no case was run";
  verdict.conclude();
  return verdict;
}

}  // namespace

Report report_of_findings(const std::string& text) try {
  const Json json = Json::parse(text);
  Report report;
  json.at("seed").get_to(report.options.seed);
  if (json.contains("card")) report.options.gpu = Gpu{.name = json.at("card")};
  report.verdicts.push_back(verdict_in(json));
  return report;
} catch (const Json::exception& error) {
  throw Error(fmt::format("the findings cannot be read: {}", error.what()));
}

}  // namespace perceptile::testbed
