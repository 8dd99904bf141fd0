#include "translate/driver.hpp"

#include <fmt/format.h>

#include <array>

#include "testbed/build/embedded.hpp"
#include "testbed/function/entry.hpp"
#include "translate/llm/conversation.hpp"
#include "translate/llm/proposals.hpp"
#include "translate/tester/fortran.hpp"
#include "translate/tester/signature.hpp"
#include "util/files.hpp"
#include "util/source_text.hpp"

namespace perceptile::translate {
namespace {

namespace fs = std::filesystem;

/// A fault in the original function, which no translation of it can get past.
struct BadOriginal : Error {
  using Error::Error;
};

/// Whether the gate failed, but was not required of this translation.
bool is_waived_failure(const testbed::GateResult& gate) {
  return gate.status == testbed::Status::not_run && gate.failure.has_value();
}

/// Works through the samples of one problem, which share the parsed original and its Tester.
class Driver {
 public:
  Driver(const Problem& problem, const Settings& settings)
      : problem_(problem), settings_(settings), direction_(direction_of(problem.path)) {}

  void run(const Sample& sample, std::vector<Attempt>& results) {
    try {
      parse_original();
      if (sample.candidate) return results.push_back(verify(sample, Translator::candidate, sample.candidate));
      std::vector<std::string> notes;
      if (direction_ == Direction::to_cuda && !settings_.skips_compiler) {
        Attempt compiled = verify(sample, Translator::compiler, {});
        if (compiled.is_verified() || !settings_.has_model()) return results.push_back(std::move(compiled));
        notes.push_back(
            fmt::format("the compiler: {}: {}", name_of(compiled.outcome.status), compiled.outcome.reason));
      }
      if (!settings_.has_model())
        throw BadOriginal("only a model translates this language; pass --endpoint and --model");
      for (int number = 0; number < settings_.samples; ++number) {
        Attempt& sampled = results.emplace_back(ask_model(sample, number));
        sampled.notes.insert(sampled.notes.begin(), notes.begin(), notes.end());
        if (sampled.is_unanswered || (sampled.is_verified() && !settings_.wants_all_samples)) break;
      }
    } catch (const BadOriginal& fault) {
      original_fault_ = fault.what();
      results.push_back({.label = sample.label,
                         .function = name_,
                         .outcome = {.reason = original_fault_},
                         .is_bad_input = true});
    }
  }

 private:
  [[nodiscard]] std::uint32_t seed_for(int number) const {
    return static_cast<std::uint32_t>(
        testbed::function::scramble(settings_.options.seed, settings_.round * 65536 + number));
  }

  void parse_original() try {
    if (!original_fault_.empty()) throw BadOriginal(original_fault_);
    if (direction_ == Direction::to_cuda && !source_) {
      source_.emplace(problem_.text,
                      SourceOptions{problem_.path, problem_.function, settings_.include_folders});
      name_ = source_->name();
    } else if (direction_ == Direction::from_fortran && !fortran_) {
      fortran_.emplace(problem_.text, problem_.path, problem_.function, settings_.options.memory_bytes);
      name_ = fortran_->function().name;
    } else if (direction_ == Direction::from_cuda && !testbed::function::has_host_function(problem_.text)) {
      throw BadOriginal("nothing in it launches a kernel, so what it computes is not known; add a launcher");
    }
  } catch (const Refusal& refusal) {
    throw BadOriginal(refusal.what());
  }

  /// The Tester of a C or C++ original, which is made on first use.
  Tester& original_tester() try {
    if (!tester_) add_model_inputs(tester_.emplace(*source_, settings_.options));
    return *tester_;
  } catch (const Refusal& refusal) {
    throw BadOriginal(refusal.what());
  }

  /// The model is asked for inputs once. Every Tester of this problem gets the same ones.
  void add_model_inputs(Tester& tester) {
    if (!settings_.has_model() || settings_.extra_inputs == 0) return;
    try {
      if (!proposed_inputs_) {
        tested_.request = request_for_inputs(problem_.text, tester.function(), settings_.extra_inputs);
        proposed_inputs_ = "";
        const ChatReply reply = chat(
            settings_.endpoint, few_shot_messages(settings_.input_examples, tested_.request), seed_for(-1));
        proposed_inputs_ = reply.code().value_or("");
        if (proposed_inputs_->empty() && !reply.cut_off.empty()) throw ChatFailure(reply.cut_off);
      }
      const Proposals proposals = add_proposals(tester, *proposed_inputs_, settings_.extra_inputs);
      tested_.answer = proposals.added > 0 ? fenced("json", proposals.json) : "";
      inputs_note_ =
          fmt::format("the model added {} inputs, of {} that it offered", proposals.added, proposals.offered);
    } catch (const ChatFailure& failure) {
      inputs_note_ = fmt::format("the model added no inputs: {}", failure.what());
    }
  }

  /// Whether the original is what a model would be asked to make of its translation.
  [[nodiscard]] bool can_answer_in_cxx() const try {
    return source_->result().kind == CXType_Void && !source_->is_adapted() &&
           Source(problem_.text, {"source.cpp", problem_.function, settings_.include_folders}).language() ==
               Language::cxx;
  } catch (const Refusal&) {
    return false;
  }

  /// With no `code`, the compiler translates.
  void verify_cuda(Attempt& result, const std::optional<std::string>& code) {
    Translation cuda = code ? Translation{*code, {}, {}} : translate(*source_, settings_.style);
    if (!settings_.operation.empty()) add_abi_descriptor(cuda, *source_, settings_.operation);
    if (!code) result.code = cuda.text();
    result.translation = cuda.text();
    result.notes = cuda.notes;
    Tester& tester = original_tester();
    const Origin origin = !code && settings_.style == Style::tuned ? Origin::compiler
                          : result.translator == Translator::model ? Origin::model
                                                                   : Origin::external;
    result.outcome = tester.verify(cuda.text(), origin, settings_.is_strict);
    if (!result.is_verified()) return;
    result.translated = {request_for_cuda(*source_), fenced("cuda", result.code)};
    if (can_answer_in_cxx()) result.reversed = {request_from_cuda(result.code), fenced("cpp", problem_.text)};
    result.bundle = tester.bundle(cuda.kernels, cuda.launcher, result.outcome);
    result.bundle->operation = settings_.operation;
    if (const auto& gate = result.outcome.verdict.gate("irregular"); is_waived_failure(gate))
      result.notes.push_back("irregular inputs are " + gate.detail);
    for (const int line : tester.unreached_lines())
      result.notes.push_back(fmt::format("line {}: no case runs this branch", line));
  }

  /// Verifies C++ that was translated from Fortran or CUDA. Throws a Refusal if the code does not parse, or
  /// the Tester finds no inputs for it.
  void verify_sequential(Attempt& result, const std::string& code) {
    const Source source(code,
                        {"translation.cpp", fortran_ ? name_ : problem_.function, settings_.include_folders});
    if (source.language() != Language::cxx) throw Refusal(0, "it is C, and does not parse as C++");
    result.function = source.name();
    result.translation = fmt::format("{}\n{}", source.prelude(), code);
    if (fortran_) {
      Tester tester(source, settings_.options, fortran_->function(), fortran_->object());
      add_model_inputs(tester);
      tester.probe(problem_.text);
      result.outcome = tester.verify(compilable(source, code), Origin::sequential, false);
      return;
    }
    // Only sequential code can be an oracle, so the original CUDA is checked against its translation.
    Tester tester(source, settings_.options, true);
    add_model_inputs(tester);
    result.outcome = tester.verify(with_local_headers(problem_.text, problem_.path), Origin::original,
                                   settings_.is_strict);
    if (result.is(Outcome::Status::wrong))
      result.outcome.reason.insert(0, "the CUDA, judged by the C++ function: ");
  }

  Attempt verify(const Sample& sample, Translator translator, const std::optional<std::string>& code) {
    Attempt result{sample.label, name_, translator, code.value_or("")};
    try {
      direction_ == Direction::to_cuda ? verify_cuda(result, code) : verify_sequential(result, *code);
    } catch (const Refusal& refusal) {
      result.outcome.reason = refusal.what();
    }
    if (!inputs_note_.empty()) result.notes.push_back(inputs_note_);
    return result;
  }

  Attempt ask_model(const Sample& sample, int number) {
    // This throws for a function that cannot be an oracle, before the model is asked about it.
    if (direction_ == Direction::to_cuda) original_tester();
    const std::string request = source_    ? request_for_cuda(*source_)
                                : fortran_ ? request_from_fortran(problem_.text, fortran_->declaration())
                                           : request_from_cuda(problem_.text);
    Attempt result{sample.label, name_, Translator::model};
    const auto flaw_of = [&](const std::string& code) {
      result = verify(sample, Translator::model, code);
      result.translated = {request, fenced(source_ ? "cuda" : "cpp", code)};
      return result.outcome.reason;
    };
    try {
      const Draft draft =
          ask_with_repairs(settings_.endpoint, few_shot_messages(settings_.translation_examples, request),
                           settings_.repairs, seed_for(number), flaw_of);
      result.outcome.reason = draft.flaw;
      result.notes.push_back(fmt::format("the model's sample {}, repairs: {}", number + 1, draft.repairs));
    } catch (const ChatFailure& failure) {
      result.outcome = {.reason = failure.what()};
      result.is_unanswered = true;
    }
    result.tested = tested_;
    return result;
  }

  const Problem& problem_;
  const Settings& settings_;
  Direction direction_;
  std::string name_, original_fault_, inputs_note_;
  std::optional<Source> source_;
  std::optional<Fortran> fortran_;
  std::optional<Tester> tester_;
  std::optional<std::string> proposed_inputs_;
  Exchange tested_;
};

void check_request(const FileRequest& request, const Settings& settings) {
  const fs::path& out = request.out;
  if (direction_of(request.source) == Direction::to_cuda) {
    if (!settings.operation.empty()) testbed::operation_named(settings.operation);
    if (!out.empty()) testbed::function::require_room_for_bundle(out);
    return;
  }
  if (!settings.operation.empty()) throw Error("--op needs a C or C++ source");
  if (fs::exists(out)) throw Error(fmt::format("'{}' exists, so it was left alone", out.string()));
  if (!out.empty() && !fs::is_directory(fs::absolute(out).parent_path()))
    throw Error(fmt::format("there is no folder for '{}'", out.string()));
}

}  // namespace

EmbeddedHeaders::EmbeddedHeaders() { testbed::unpack_embedded_files(folder_.path()); }

std::vector<fs::path> EmbeddedHeaders::include_folders() const {
  return {folder_.path() / "include", folder_.path() / "kernels"};
}

std::string_view name_of(Translator translator) {
  return std::array{"", "compiler", "model", "candidate"}.at(static_cast<int>(translator));
}

std::vector<Attempt> attempt(const Problem& problem, const Settings& settings) {
  std::vector<Attempt> results;
  Driver driver(problem, settings);
  for (const Sample& sample : problem.samples) driver.run(sample, results);
  return results;
}

Attempt translate_file(const FileRequest& request, const Settings& settings) {
  check_request(request, settings);
  Attempt result =
      attempt(read_problem(request.source, request.function, request.candidate), settings).back();
  if (!result.is_verified() || request.out.empty()) return result;
  if (result.bundle) {
    testbed::function::save_bundle(request.out, *result.bundle);
  } else {
    write_atomically(request.out, result.translation);
  }
  return result;
}

}  // namespace perceptile::translate
