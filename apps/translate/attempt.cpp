#include "attempt.hpp"

#include <fmt/format.h>

#include "testbed/bundle/entry.hpp"
#include "translate/compiler/compiler.hpp"
#include "translate/llm/fortran.hpp"
#include "translate/llm/prompts.hpp"
#include "translate/llm/proposals.hpp"
#include "translate/tester/signature.hpp"
#include "util/text.hpp"

namespace perceptile::translate {
namespace {

/// A fault of the original, which every translation of it shares.
struct BadOriginal : Error {
  using Error::Error;
};

class Attempter {
 public:
  Attempter(const Problem& problem, const Settings& settings)
      : problem_(problem), settings_(settings), direction_(direction_of(problem.path)) {}

  void run(const Sample& sample, std::vector<Attempt>& results) {
    try {
      read_original();
      if (sample.candidate) return results.push_back(check(sample, "candidate", sample.candidate));
      std::vector<std::string> notes;
      if (direction_ == Direction::to_cuda && !settings_.skips_compiler) {
        Attempt own = check(sample, "compiler", {});
        if (own.is(Judgement::Status::verified) || !has_model()) return results.push_back(std::move(own));
        notes.push_back(
            fmt::format("the compiler: {}: {}", name_of(own.judgement.status), own.judgement.reason));
      }
      if (!has_model())
        throw BadOriginal("only a model translates this language; pass --endpoint and --model");
      for (int number = 0; number < settings_.samples; ++number) {
        Attempt& own = results.emplace_back(ask_model(sample, number));
        own.notes.insert(own.notes.begin(), notes.begin(), notes.end());
        if (own.is_unanswered || (own.is(Judgement::Status::verified) && !settings_.wants_all_samples)) break;
      }
    } catch (const BadOriginal& flaw) {
      flaw_ = flaw.what();
      results.push_back(
          {.label = sample.label, .function = name_, .judgement = {.reason = flaw_}, .is_bad_input = true});
    }
  }

 private:
  [[nodiscard]] bool has_model() const { return !settings_.endpoint.url.empty(); }

  [[nodiscard]] std::uint32_t seed_for(int number) const {
    return static_cast<std::uint32_t>(
        testbed::bundle::scramble(settings_.options.seed, settings_.round * 65536 + number));
  }

  void read_original() try {
    if (!flaw_.empty()) throw BadOriginal(flaw_);
    if (direction_ == Direction::to_cuda && !source_) {
      name_ = source_
                  .emplace(problem_.text,
                           SourceOptions{problem_.path, problem_.function, settings_.include_folders})
                  .name();
    } else if (direction_ == Direction::from_fortran && !fortran_) {
      name_ =
          fortran_.emplace(problem_.text, problem_.path, problem_.function, settings_.options.memory_bytes)
              .function()
              .name;
    } else if (direction_ == Direction::from_cuda && !testbed::bundle::has_host_function(problem_.text)) {
      throw BadOriginal("nothing in it launches a kernel, so what it computes is not known; add a launcher");
    }
  } catch (const Refusal& refusal) {
    throw BadOriginal(refusal.what());
  }

  /// Of a C or C++ original.
  Tester& tester() try {
    if (!tester_) add_model_inputs(tester_.emplace(*source_, settings_.options));
    return *tester_;
  } catch (const Refusal& refusal) {
    throw BadOriginal(refusal.what());
  }

  void add_model_inputs(Tester& own) {
    if (!has_model() || settings_.extra_inputs == 0) return;
    try {
      if (!proposed_) {
        tested_.request = request_for_inputs(problem_.text, own.function(), settings_.extra_inputs);
        proposed_ = "";
        const ChatReply reply =
            chat(settings_.endpoint, opening(settings_.input_examples, tested_.request), seed_for(-1));
        proposed_ = reply.code().value_or("");
        if (proposed_->empty() && !reply.cut_off.empty()) throw ChatFailure(reply.cut_off);
      }
      const Proposals proposals = add_proposals(own, *proposed_, settings_.extra_inputs);
      tested_.answer = proposals.added > 0 ? fenced("json", proposals.json) : "";
      inputs_note_ =
          fmt::format("the model added {} inputs, of {} that it offered", proposals.added, proposals.offered);
    } catch (const ChatFailure& failure) {
      inputs_note_ = fmt::format("the model added no inputs: {}", failure.what());
    }
  }

  /// With no `code`, the compiler translates.
  void check_cuda(Attempt& result, const std::optional<std::string>& code) {
    Translation own = code ? Translation{*code, {}, {}} : translate(*source_);
    if (!settings_.operation.empty())
      own.launcher += abi_descriptor(*source_, settings_.operation, own.text());
    result.translation = own.text();
    result.notes = own.notes;
    result.judgement =
        tester().judge(own.text(), code ? Origin::outside : Origin::compiler, settings_.is_strict);
    if (!result.is(Judgement::Status::verified)) return;
    result.bundle = tester().bundle(own.kernels, own.launcher, result.judgement);
    if (const auto& gate = result.judgement.verdict.gate("irregular");
        gate.detail.starts_with("not required"))
      result.notes.push_back("irregular inputs are " + gate.detail);
    for (const int line : tester().unreached_lines())
      result.notes.push_back(fmt::format("line {}: no case runs this branch", line));
  }

  /// Throws a Refusal if it does not parse, or gives the Tester nothing to go on.
  void check_sequential(Attempt& result, const std::string& code) {
    const Source source(code,
                        {"translation.cpp", fortran_ ? name_ : problem_.function, settings_.include_folders});
    if (source.language() != Language::cxx) throw Refusal(0, "it is C, and does not parse as C++");
    result.function = source.name();
    result.translation = source.prelude() + "\n" + code;
    Tester own = fortran_ ? Tester(source, settings_.options, fortran_->function(), fortran_->object())
                          : Tester(source, settings_.options);
    add_model_inputs(own);
    if (fortran_) own.probe(problem_.text);
    result.judgement = fortran_ ? own.judge(compilable(source, code), Origin::sequential, false)
                                : own.judge(testbed::bundle::with_local_headers(problem_.text, problem_.path),
                                            Origin::original, settings_.is_strict);
    if (!fortran_ && result.is(Judgement::Status::wrong))
      result.judgement.reason.insert(0, "the CUDA, judged by the C++ function: ");
  }

  Attempt check(const Sample& sample, std::string_view translator, const std::optional<std::string>& code) {
    Attempt result{sample.label, name_, translator};
    try {
      direction_ == Direction::to_cuda ? check_cuda(result, code) : check_sequential(result, *code);
    } catch (const Refusal& refusal) {
      result.judgement.reason = refusal.what();
    }
    if (!inputs_note_.empty()) result.notes.push_back(inputs_note_);
    return result;
  }

  Attempt ask_model(const Sample& sample, int number) {
    // So that the model is not asked about a function that cannot be an oracle.
    if (direction_ == Direction::to_cuda) tester();
    const std::string request = source_    ? request_for_cuda(*source_)
                                : fortran_ ? request_from_fortran(problem_.text, fortran_->declaration())
                                           : request_from_cuda(problem_.text);
    Attempt result{sample.label, name_, "model"};
    try {
      const Draft draft = converse(settings_.endpoint, opening(settings_.translation_examples, request),
                                   settings_.repairs, seed_for(number), [&](const std::string& code) {
                                     result = check(sample, "model", code);
                                     result.translated = {request, fenced(source_ ? "cuda" : "cpp", code)};
                                     return result.judgement.reason;
                                   });
      result.judgement.reason = draft.flaw;
      result.notes.push_back(fmt::format("the model's sample {}, repairs: {}", number + 1, draft.repairs));
    } catch (const ChatFailure& failure) {
      result.judgement = {.reason = failure.what()};
      result.is_unanswered = true;
    }
    result.tested = tested_;
    return result;
  }

  const Problem& problem_;
  const Settings& settings_;
  Direction direction_;
  std::string name_, flaw_, inputs_note_;
  std::optional<Source> source_;
  std::optional<Fortran> fortran_;
  std::optional<Tester> tester_;
  std::optional<std::string> proposed_;
  Exchange tested_;
};

}  // namespace

Direction direction_of(const std::filesystem::path& file) {
  return lower_case(file.extension().string()) == ".cu" ? Direction::from_cuda
         : is_fortran(file)                             ? Direction::from_fortran
                                                        : Direction::to_cuda;
}

std::vector<Attempt> attempt(const Problem& problem, const Settings& settings) {
  std::vector<Attempt> results;
  Attempter attempter(problem, settings);
  for (const Sample& sample : problem.samples) attempter.run(sample, results);
  return results;
}

}  // namespace perceptile::translate
