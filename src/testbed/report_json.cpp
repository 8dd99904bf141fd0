// The documents of --json.
#include <cmath>
#include <nlohmann/json.hpp>

#include "testbed/report.hpp"

namespace perceptile::testbed {
namespace {

using Json = nlohmann::ordered_json;

/// JSON has no NaN or infinity.
Json json_of(double value) {
  return std::isfinite(value) ? Json(value) : Json(std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
}

Json json_of(const Coverage& coverage) {
  Json json{{"tried", coverage.tried}, {"declined", coverage.declined}};
  if (coverage.unreached) json["unreached"] = *coverage.unreached;
  return json;
}

Json json_of(const Interval& ratio) {
  return {
      {"ratio", ratio.value}, {"low", ratio.low}, {"high", ratio.high}, {"differs", ratio.excludes_one()}};
}

Json json_of(const Speed& speed) {
  Json json{{"us", speed.microseconds},
            {"to_baseline", json_of(speed.to_baseline)},
            {"control", json_of(speed.control)}};
  if (speed.to_peer) json["to_peer"] = json_of(*speed.to_peer);
  return json;
}

Json json_of(const Timing& timing) {
  Json json{{"baseline", timing.baseline},
            {"peer", timing.peer},
            {"overall", json_of(timing.overall)},
            {"cases", Json::array()},
            {"steps", Json::array()}};
  for (const TimedCase& timed : timing.cases) {
    const auto [rows, inputs, outputs, activation, variant] = timed.dims;
    json["cases"].push_back({{"name", timed.name},
                             {"rows", rows},
                             {"inputs", inputs},
                             {"outputs", outputs},
                             {"activation", activation},
                             {"variant", variant},
                             {"flops", timed.flops},
                             {"bytes", timed.bytes},
                             {"calls_per_graph", timed.calls_per_graph},
                             {"warm", json_of(timed.warm)},
                             {"cold", json_of(timed.cold)}});
  }
  for (const TimedStep& step : timing.steps)
    json["steps"].push_back({{"name", step.name}, {"warm", json_of(step.speed)}});
  return json;
}

Json json_of(const Report& report, const Verdict& verdict, const GateResult& gate) {
  Json json{{"name", gate.name},
            {"status", name_of(gate.status)},
            {"detail", gate.detail},
            {"seconds", gate.seconds}};
  if (gate.budget_used) json["budget_used"] = *gate.budget_used;
  if (!gate.failing_case.empty()) json["case"] = gate.failing_case;
  if (const auto& element = gate.element) {
    json["element"] = {{"tensor", element->tensor},
                       {"row", element->row},
                       {"column", element->col},
                       {"got", json_of(element->got)},
                       {"expected", json_of(element->expected)},
                       {"allowed", element->allowed}};
  }
  if (gate.status == Status::fail) json["replay"] = report.replay(verdict, gate);
  return json;
}

}  // namespace

Json verdict_json(const Report& report, const Verdict& verdict) {
  Json json{{"file", verdict.source},
            {"verdict", name_of(verdict.kind)},
            {"ran_on", report.ran_on()},
            {"seed", report.options.seed},
            {"seconds", verdict.seconds}};
  if (report.options.gpu) json["card"] = report.options.gpu->name;
  if (verdict.kind == Verdict::Kind::unsupported) json["reason"] = verdict.reason;
  if (verdict.has_loaded()) {
    json["kernel"] = {{"name", verdict.kernel_name},
                      {"operation", verdict.computes()},
                      {"storage", name_of(verdict.precision.storage)},
                      {"arithmetic", name_of(verdict.precision.arithmetic)}};
  }
  for (const GateResult& gate : verdict.gates) json["gates"].push_back(json_of(report, verdict, gate));
  if (verdict.coverage) json["coverage"] = json_of(*verdict.coverage);
  if (!verdict.note.empty()) json["note"] = verdict.note;
  if (verdict.parallel) json["parallel"] = *verdict.parallel;
  if (const auto& bandwidth = verdict.bandwidth)
    json["bandwidth"] = {{"bytes", bandwidth->bytes},
                         {"us", bandwidth->microseconds},
                         {"to_copy", json_of(bandwidth->to_copy)}};
  json["timings"] = Json::array();
  for (const Timing& timing : verdict.timings) json["timings"].push_back(json_of(timing));
  return json;
}

Json operations_json() {
  Json list = Json::array();
  for (const Operation& operation : operations()) {
    Json variants = Json::array();
    for (const Variant& variant : operation.variants) {
      if (!variant.name.empty()) variants.push_back(variant.name);
    }
    list.push_back({{"name", operation.name}, {"summary", operation.summary}, {"variants", variants}});
  }
  return list;
}

Json suite_json(const Report& report) {
  Json json{{"ran_on", report.ran_on()},
            {"seed", report.options.seed},
            {"kernels", Json::array()},
            {"changes", Json::array()}};
  for (const Verdict& verdict : report.verdicts) json["kernels"].push_back(verdict_json(report, verdict));
  for (const Change& change : report.changes) {
    Json& entry = json["changes"].emplace_back(
        Json{{"kernel", change.kernel}, {"change", name_of(change.kind)}, {"detail", change.detail}});
    if (change.ratio) entry["time"] = json_of(*change.ratio);
  }
  return json;
}

Json search_json(const Report& report, const search::Result& result) {
  using State = search::Candidate::State;
  Json json{{"ran_on", report.ran_on()},
            {"timed", report.options.gpu.has_value()},
            {"seconds", result.seconds},
            {"candidates", result.candidates.size()},
            {"verified", result.count(State::verified)},
            {"rejected", result.count(State::rejected)},
            {"no_kernel", result.count(State::no_kernel)},
            {"queued", result.count(State::queued)},
            {"faster", result.winner && result.gain}};
  if (!result.winner) {
    json["reason"] = result.had_start() ? result.candidates[0].reason : "no candidate was verified";
    return json;
  }
  json["winner"] = {{"number", result.winner->number},
                    {"proposer", result.winner->proposer},
                    {"settings", result.winner->settings},
                    {"file", result.file.string()}};
  if (result.gain) json["beside_start"] = json_of(result.gain->tuned);
  if (result.gain && !result.gain->untuned.cases.empty())
    json["on_other_shapes"] = json_of(result.gain->untuned);
  if (result.beside_builtin) json["beside_builtin"] = json_of(*result.beside_builtin);
  for (const auto& [topic, score] : result.judge_scores())
    json["judges"][topic] = {{"right", score.right}, {"checked", score.checked}};
  return json;
}

}  // namespace perceptile::testbed
