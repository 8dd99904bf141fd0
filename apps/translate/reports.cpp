#include "reports.hpp"

#include <fmt/format.h>

#include "common/console.hpp"
#include "common/json_document.hpp"

namespace perceptile::translate {
namespace {

using app::Json;
using app::printable;
using app::printable_lines;

Json json_of(const Attempt& attempt) {
  // A serial translation's results are verified. The key `parallel` tells it from a real one.
  const bool is_serial = attempt.is(Outcome::Status::serial);
  return {{"source", attempt.label},
          {"function", attempt.function},
          {"status", is_serial ? "verified" : name_of(attempt.outcome.status)},
          {"parallel", attempt.bundle.has_value()},
          {"translator", name_of(attempt.translator)},
          {"compiles", attempt.outcome.compiles},
          {"reason", attempt.outcome.reason},
          {"notes", attempt.notes},
          {"translation", attempt.translation}};
}

Json with_place(Json json, const Settings& settings) {
  json["ran_on"] = settings.options.gpu ? "gpu" : "host";
  json["seed"] = settings.options.seed;
  return json;
}

}  // namespace

std::string attempt_line(const Attempt& attempt) {
  return fmt::format("{}{}{}: {}", printable(attempt.label), attempt.function.empty() ? "" : ", ",
                     printable(attempt.function), name_of(attempt.outcome.status));
}

std::string round_line(int round, const Attempt& attempt) {
  return fmt::format("{}: {}{}", round == 0 ? "compiler" : fmt::format("round {}", round),
                     attempt_line(attempt),
                     attempt.is_unanswered ? ": " + printable(attempt.outcome.reason) : "");
}

std::string attempt_text(const Attempt& attempt, const Settings& settings, const std::string& written) {
  const Outcome& outcome = attempt.outcome;
  std::string text = fmt::format("{}{}\n", attempt_line(attempt),
                                 outcome.verdict.gates.empty() ? "" : ", " + settings.options.place());
  if (!outcome.reason.empty()) text += fmt::format("  {}\n", printable_lines(outcome.reason, "  "));
  for (const testbed::GateResult& gate : outcome.verdict.gates) {
    if (gate.status == testbed::Status::pass && attempt.is_verified())
      text += fmt::format("  {:12}{}\n", gate.name, printable(gate.detail));
  }
  for (const std::string& note : attempt.notes)
    text += fmt::format("  {:12}{}\n", "note", printable_lines(note, std::string(14, ' ')));
  if (!written.empty()) return fmt::format("{}Wrote {}\n", text, printable(written));
  return text + (attempt.is_verified() && attempt.translator != Translator::candidate
                     ? "Pass -o to keep the translation.\n"
                     : "");
}

std::string attempt_json(const Attempt& attempt, const Settings& settings, const std::string& written) {
  Json json = with_place(json_of(attempt), settings);
  if (attempt.bundle) json["cases"] = attempt.bundle->cases.size();
  if (!written.empty()) json["written"] = written;
  return app::document(json);
}

std::string score_text(const Score& score, const Settings& settings) {
  std::string text;
  for (const BadLine& bad : score.bad_lines)
    text += fmt::format("line {}: bad: {}\n", bad.line, printable(bad.reason));
  for (const Attempt& attempt : score.attempts) {
    if (!attempt.is_verified())
      text += fmt::format("{}\n  {}\n", attempt_line(attempt), printable_lines(attempt.outcome.reason, "  "));
  }
  text += fmt::format("{}Judged {}\n", text.empty() ? "" : "\n", settings.options.place());
  const auto row = [&](const std::string& name, const std::string& figure) {
    text += fmt::format("  {:12}{}\n", name, figure);
  };
  row("compiled", app::share_of(score.compiled, score.total));
  row("verified", app::share_of(score.verified, score.total));
  row("serial", app::share_of(score.serial, score.total));
  row("refused", app::share_of(score.refused, score.total));
  row("wrong", app::share_of(score.wrong, score.total));
  for (const auto& [k, chance] : score.pass_at)
    row(fmt::format("Pass@{}", k), fmt::format("{:.2f}%", 100 * chance));
  if (score.similarity) {
    row("BLEU", fmt::format("{:.2f}", score.similarity->bleu));
    row("CodeBLEU", fmt::format("{:.2f}", score.similarity->codebleu));
  }
  return text;
}

std::string score_json(const Score& score, const Settings& settings) {
  Json json =
      with_place({{"total", score.total},
                  {"compiled", score.compiled},
                  {"verified", score.verified + score.serial},
                  {"parallel", score.parallel},
                  {"refused", score.refused},
                  {"wrong", score.wrong},
                  {"compile_rate", static_cast<double>(score.compiled) / static_cast<double>(score.total)}},
                 settings);
  for (const auto& [k, chance] : score.pass_at) json["pass_at"][std::to_string(k)] = chance;
  if (score.similarity) {
    json["bleu"] = score.similarity->bleu;
    json["codebleu"] = score.similarity->codebleu;
  }
  json["bad_lines"] = Json::array();
  for (const BadLine& bad : score.bad_lines)
    json["bad_lines"].push_back({{"line", bad.line}, {"reason", bad.reason}});
  for (const Attempt& attempt : score.attempts) json["results"].push_back(json_of(attempt));
  return app::document(json);
}

std::string coverified_text(const Coverified& result) {
  std::string text;
  if (result.seeds > 0)
    text += fmt::format("Verified from the compiler: {}\n", app::share_of(result.seeds, result.total));
  for (std::size_t i = 0; i < result.verified_by_round.size(); ++i)
    text += fmt::format("Verified after round {}: {}\n", i + 1,
                        app::share_of(result.verified_by_round[i], result.total));
  if (result.unanswered > 0)
    text += fmt::format("The endpoint failed on {}. Run the same command to try them again.\n",
                        result.unanswered);
  for (const int round : result.failed_trainings)
    text += fmt::format("The training after round {} failed.\n", round);
  for (const TrainedModel& model : result.models)
    text += fmt::format("Trained after round {}: {}\n", model.round, printable(model.name));
  return text + fmt::format("Wrote {} lines to {}, and {} to tester.jsonl\n", result.exports.pairs,
                            printable(result.exports.pairs_file.string()), result.exports.tests);
}

std::string coverified_json(const Coverified& result) {
  Json json{{"total", result.total},
            {"verified_by_round", result.verified_by_round},
            {"unanswered", result.unanswered},
            {"pairs", result.exports.pairs},
            {"tests", result.exports.tests}};
  if (!result.trains) return app::document(json);
  json["seeds"] = result.seeds;
  json["failed_trainings"] = result.failed_trainings;
  json["models"] = Json::array();
  for (const TrainedModel& model : result.models)
    json["models"].push_back({{"round", model.round}, {"name", model.name}});
  return app::document(json);
}

}  // namespace perceptile::translate
