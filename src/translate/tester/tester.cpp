#include "translate/tester/tester.hpp"

#include <array>
#include <set>

#include "model/text.hpp"
#include "translate/tester/search.hpp"
#include "translate/tester/signature.hpp"

namespace perceptile::translate {
namespace {

constexpr std::int64_t most_added_steps = 20'000'000, most_added_elements = 1 << 22;

}  // namespace

std::string_view name_of(Judgement::Status status) {
  return std::array{"verified", "serial", "refused", "wrong"}.at(static_cast<int>(status));
}

Tester::Tester(const Source& source, testbed::Options options)
    : options_(std::move(options)), function_(function_of(source)) {
  MarkedSource marked = mark_branches(source);
  testbed::bundle::Function instrumented = function_;
  instrumented.source = std::move(marked.text);
  branches_ = std::move(marked.branches);
  try {
    oracle_ = std::make_unique<testbed::bundle::Oracle>(std::move(instrumented), options_.memory_bytes);
  } catch (const testbed::BuildFailure& failure) {
    throw Refusal(0, std::string("the function cannot be built: ") + failure.what());
  }
  FoundInputs found = search_inputs(*oracle_, find_roles(source), branches_.size(),
                                    static_cast<std::uint32_t>(options_.seed));
  timed_ = std::move(found.timed);
  for (testbed::bundle::Input& input : found.cases) {
    const std::string& fault = cases_.emplace_back(*oracle_, std::move(input)).traced().fault;
    if (!fault.empty()) throw Refusal(0, "on an input that it had run before, the function " + fault);
  }
}

std::vector<int> Tester::unreached_lines() const {
  std::set<int> lines;
  for (std::size_t i = 0; i < branches_.size(); ++i) {
    const auto takes_it = [&](const testbed::bundle::Expectation& own) {
      return i < own.traced().branches.size() && own.traced().branches[i] != 0;
    };
    if (branches_[i].computes && std::ranges::none_of(cases_, takes_it)) lines.insert(branches_[i].line);
  }
  return {lines.begin(), lines.end()};
}

std::string Tester::add(const testbed::bundle::Input& input) {
  try {
    input.check(function_);
  } catch (const Error& error) {
    return error.what();
  }
  testbed::bundle::Trace question = oracle_->question(input, most_added_steps, most_added_elements);
  question.twice = true;
  std::string fault = oracle_->ask(std::move(question)).fault;
  if (fault.empty()) {
    testbed::bundle::Expectation own(*oracle_, input);
    fault = own.traced().fault;
    if (fault.empty()) cases_.push_back(std::move(own));
  }
  return fault.empty() ? "" : "on it the function " + fault;
}

Judgement Tester::judge(const std::string& text, Terms terms) {
  Judgement result{.verdict = testbed::bundle::judge({text, terms.is_strict}, *oracle_, cases_, options_)};
  const testbed::Verdict& verdict = result.verdict;
  result.compiles = verdict.gates[0].status == testbed::Status::pass;
  const std::vector<int> unreached = unreached_lines();
  if (const testbed::GateResult* failure = verdict.first_failure()) {
    result.status = Judgement::Status::wrong;
    result.reason = failure->detail;
  } else if (verdict.kind != testbed::Verdict::Kind::pass) {
    result.reason = verdict.reason;
  } else if (!unreached.empty() && !terms.keeps_branches) {
    result.reason =
        concat("line ", unreached[0], ": no input was found that runs this branch of the function, ",
               "so its translation is unchecked; all else agrees");
  } else if (verdict.parallel.value_or(false)) {
    result.status = Judgement::Status::verified;
  } else {
    result.status = verdict.parallel ? Judgement::Status::serial : Judgement::Status::refused;
    result.reason = verdict.gate("parallel").detail;
  }
  return result;
}

testbed::bundle::Bundle Tester::bundle(const std::string& kernels, const std::string& launcher,
                                       const Judgement& judgement) const {
  testbed::bundle::Bundle own{function_, kernels, "#include \"kernel.cu\"\n\n" + launcher, "", {}, timed_};
  const bool irregular_too = judgement.verdict.gate("irregular").status == testbed::Status::pass;
  for (const testbed::bundle::Expectation& each : cases_) {
    if (irregular_too || !each.input().irregular) own.cases.push_back(each.input());
  }
  return own;
}

}  // namespace perceptile::translate
