#include "attempt.hpp"

#include "model/text.hpp"
#include "translate/compiler/compiler.hpp"

namespace perceptile::translate {
namespace {

Translation translation_for(const Sample& sample, const Source& source, const Settings& settings) {
  Translation translation = sample.candidate ? Translation{*sample.candidate, {}, {}} : translate(source);
  if (!settings.operation.empty()) translation.launcher += abi_descriptor(source, settings.operation);
  return translation;
}

void judge_translation(Attempt& result, const Translation& translation, Tester& tester, Terms terms) {
  result.judgement = tester.judge(translation.text(), terms);
  result.notes = translation.notes;
  if (!result.is(Judgement::Status::verified)) return;
  result.bundle = tester.bundle(translation.kernels, translation.launcher, result.judgement);
  if (const auto& gate = result.judgement.verdict.gate("irregular");
      result.bundle->cases.size() < tester.case_count())
    result.notes.push_back("irregular inputs: " + gate.detail);
  for (const int line : tester.unreached_lines())
    result.notes.push_back(concat("line ", line, ": no case runs this branch"));
}

}  // namespace

std::vector<Attempt> attempt(const Problem& problem, const Settings& settings) {
  std::optional<Source> source;
  std::optional<Tester> tester;
  std::string flaw;  // of the function itself, which all samples share
  const auto prepare = [&](const auto& step) {
    try {
      if (flaw.empty()) step();
    } catch (const Refusal& refusal) {
      flaw = refusal.what();
    }
    return flaw.empty();
  };
  prepare([&] {
    source.emplace(problem.text, SourceOptions{problem.path, problem.function, settings.include_folders});
  });
  std::vector<Attempt> results;
  for (const Sample& sample : problem.samples) {
    Attempt& result = results.emplace_back(Attempt{sample.label, source ? source->name() : ""});
    try {
      const Translation translation =
          flaw.empty() ? translation_for(sample, *source, settings) : Translation{};
      if (tester || prepare([&] { tester.emplace(*source, settings.options); }))
        judge_translation(result, translation, *tester,
                          {settings.is_strict || !sample.candidate, !sample.candidate});
      result.is_bad_input = !flaw.empty();
      if (result.is_bad_input) result.judgement.reason = flaw;
    } catch (const Refusal& refusal) {
      result.judgement.reason = refusal.what();
    }
  }
  return results;
}

}  // namespace perceptile::translate
