#include "translate/tester/tester.hpp"

#include <fmt/format.h>

#include <array>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "translate/tester/signature.hpp"

namespace perceptile::translate {
namespace {

constexpr std::int64_t max_added_steps = 20'000'000, max_added_elements = 1 << 22;
constexpr int max_probes = 16;
constexpr std::size_t max_cases = 1000;

/// The numeric literals of C-like code or Fortran, in order, except those in line comments.
std::vector<double> numbers_in(const std::string& code) {
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  std::vector<double> numbers;
  for (const char* at = code.c_str(); *at != '\0';) {
    if (std::strncmp(at, "//", 2) == 0) {
      at += std::strcspn(at, "\n");
      continue;
    }
    char* end = nullptr;
    if (*at == '\'' && at[1] != '\0' && at[2] == '\'') numbers.push_back(at[1]);
    const double number =
        std::isdigit(static_cast<unsigned char>(*at)) != 0 ? std::strtod(at, &end) : HUGE_VAL;
    if (number < 1e37) numbers.push_back(number);
    if (const char* next = number == 1 ? end + std::strspn(end, "uUlL ") : "";
        std::strncmp(next, "<<", 2) == 0)
      numbers.push_back(std::exp2(std::min(std::strtoul(next + 2, nullptr, 10), 40UL)));
    at = end != nullptr ? end
         : is_word(*at) ? std::find_if_not(at, code.c_str() + code.size(), is_word)
                        : at + 1;
  }
  return numbers;
}

}  // namespace

std::string_view name_of(Outcome::Status status) {
  return std::array{"verified", "serial", "refused", "wrong"}.at(static_cast<int>(status));
}

Tester::Tester(const Source& source, testbed::Options options, bool is_from_model)
    : options_(std::move(options)),
      function_(function_of(source)),
      original_(source.text()),
      is_from_model_(is_from_model) {
  InstrumentedSource covered = instrument_branches(source);
  testbed::function::Function instrumented = function_;
  instrumented.source = std::move(covered.text);
  branches_ = std::move(covered.branches);
  find_cases(source, std::move(instrumented), {});
}

Tester::Tester(const Source& source, testbed::Options options, testbed::function::Function function,
               const std::filesystem::path& fortran)
    : options_(std::move(options)), function_(std::move(function)) {
  const auto match = [](const testbed::function::Parameter& one, const testbed::function::Parameter& other) {
    return one.is_array == other.is_array && one.members == other.members;
  };
  const testbed::function::Function translated = function_of(source);
  if (translated.returns != function_.returns ||
      !std::ranges::equal(translated.parameters, function_.parameters, match))
    throw Refusal(source.function(), "its signature is not the one that was asked for");
  find_cases(source, function_, fortran);
}

void Tester::find_cases(const Source& source, testbed::function::Function instrumented,
                        const std::filesystem::path& fortran) {
  try {
    oracle_ =
        std::make_unique<testbed::function::Oracle>(std::move(instrumented), options_.memory_bytes, fortran);
    if (is_from_model_) oracle_->require_safe_imports();
  } catch (const testbed::BuildFailure& failure) {
    throw Refusal(0, std::string("the function cannot be built: ") + failure.what());
  } catch (const testbed::Rejection& rejection) {
    throw Refusal(0, rejection.detail);
  }
  found_ = search_inputs(*oracle_, find_roles(source),
                         fortran.empty() ? branches_.size() : testbed::function::max_blocks,
                         static_cast<std::uint32_t>(options_.seed));
  add_found(found_.cases);
}

void Tester::add_found(const std::vector<testbed::function::Input>& inputs) {
  for (const testbed::function::Input& input : inputs) {
    testbed::function::Expectation expectation(*oracle_, input);
    if (!expectation.traced().fault.empty())
      throw Refusal(0, "on an input that it had run before, the function " + expectation.traced().fault);
    cases_.push_back(std::move(expectation));
  }
}

std::vector<int> Tester::unreached_lines() const {
  std::set<int> lines;
  for (std::size_t i = 0; i < branches_.size(); ++i) {
    const auto takes_it = [&](const testbed::function::Expectation& expectation) {
      return !expectation.input().irregular && i < expectation.traced().branches.size() &&
             expectation.traced().branches[i] != 0;
    };
    if (branches_[i].computes && std::ranges::none_of(cases_, takes_it)) lines.insert(branches_[i].line);
  }
  return {lines.begin(), lines.end()};
}

bool Tester::add(testbed::function::Input input) {
  testbed::function::Trace question = oracle_->question(input, max_added_steps, max_added_elements);
  question.twice = true;
  const testbed::function::Traced traced = oracle_->ask(std::move(question));
  if (!traced.fault.empty() || traced.not_finite) return false;
  input.irregular = traced.total(&testbed::function::Footprint::read) == 0 &&
                    traced.total(&testbed::function::Footprint::written) <= (function_.returns ? 1 : 0);
  for (const testbed::function::Footprint& array : traced.arrays)
    input.irregular = input.irregular || array.extent.first < 0;
  add_found({input});
  return true;
}

void Tester::probe(const std::string& code) {
  int probes = 0;
  for (const double number : numbers_in(code)) {
    if (probes == max_probes || cases_.size() > max_cases || !probed_.insert(number).second) continue;
    add_found(found_.around(number));
    ++probes;
  }
}

Outcome Tester::verify(const std::string& text, Origin origin, bool is_strict) {
  if (origin != Origin::compiler) {
    probe(text);
    probe(original_);
  }
  testbed::Options options = options_;
  if (origin == Origin::sequential) options.gpu.reset();
  Outcome result{.verdict = testbed::function::verify_translation(
                     {.text = text,
                      .is_strict = is_strict || origin == Origin::compiler,
                      .must_match_types = origin == Origin::original,
                      .is_from_model = origin == Origin::model || origin == Origin::sequential},
                     *oracle_, cases_, options)};
  const testbed::Verdict& verdict = result.verdict;
  result.compiles = verdict.gate("build").status == testbed::Status::pass;
  const std::vector<int> unreached = unreached_lines();
  if (const testbed::GateResult* failure = verdict.first_failure()) {
    result.status = Outcome::Status::wrong;
    result.reason = failure->detail;
  } else if (verdict.kind != testbed::Verdict::Kind::pass) {
    result.reason = verdict.reason;
  } else if (!unreached.empty() && origin != Origin::compiler) {
    result.reason = fmt::format(
        "line {}: no input was found that runs this branch of the function, so its translation is unchecked; "
        "all else agrees",
        unreached[0]);
  } else if (verdict.parallel.value_or(false) || origin >= Origin::original) {
    result.status = Outcome::Status::verified;
  } else {
    result.status = verdict.parallel ? Outcome::Status::serial : Outcome::Status::refused;
    result.reason = verdict.gate("parallel").detail;
  }
  return result;
}

testbed::function::Bundle Tester::bundle(const std::string& kernels, const std::string& launcher,
                                         const Outcome& outcome) const {
  testbed::function::Bundle result{.function = function_,
                                   .kernels = kernels,
                                   .launcher = "#include \"kernel.cu\"\n\n" + launcher,
                                   .operation = "",
                                   .cases = {},
                                   .timed = found_.timed};
  const bool irregular_too = outcome.verdict.gate("irregular").status == testbed::Status::pass;
  for (const testbed::function::Expectation& each : cases_) {
    if (irregular_too || each.is_empty() || !each.input().irregular) result.cases.push_back(each.input());
  }
  return result;
}

}  // namespace perceptile::translate
