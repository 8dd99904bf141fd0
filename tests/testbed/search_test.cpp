// The search's choices, with an imaginary card on which a kernel's text says how it fares.
#include "testbed/search/search.hpp"

#include <cmath>

#include "support/catch.hpp"
#include "sys/process.hpp"
#include "testbed/search/tunables.hpp"
#include "util/files.hpp"

namespace perceptile::testbed::search {
namespace {

using State = Candidate::State;

constexpr const char* poorly_tuned = R"(constexpr int rows = 1;  // tune: 1 2 3 4 5 6 7 8
constexpr int cols = 1;  // tune: 1 2 3 4 5 6 7 8
#define STAGES 1  // tune: 1, 2, 3, 4, 5, 6, 7, 8
)";

bool says(const std::string& text, std::string_view word) { return text.find(word) != std::string::npos; }

/// The search's own seeds are small, and the final's are not.
bool is_final(const Options& options) { return options.seed > 1000; }

double imagined_time(const std::string& text, const Options& options) {
  if (says(text, "lucky")) return is_final(options) ? 100 : 1;
  if (says(text, "fastest")) return 2;
  if (says(text, "honest")) return 5;
  // The best of 512 settings takes 10.
  const Tunables tunables(text);
  double time = 10;
  for (std::size_t i = 0; i < tunables.list.size(); ++i)
    time +=
        std::abs(std::stod(tunables.list[i].choices[tunables.list[i].chosen]) - std::array{6, 3, 8}.at(i));
  return time;
}

Verdict imagined_verdict(const std::string& file, const Options& options) {
  const std::string text = read_file(file);
  Verdict verdict;
  verdict.kind = Verdict::Kind::pass;
  verdict.operation = &operation_named(says(text, "another operation") ? "loss" : "linear-forward");
  if (says(text, "tf32")) verdict.precision.arithmetic = Type::tf32;
  if (says(text, "one row only")) verdict.declined = {options.probes.back()};
  for (const std::string_view name : gate_names) verdict.gates.push_back({std::string(name), Status::pass});
  if (says(text, "hides from sanitizers")) verdict.gate("sanitizers").status = Status::not_run;
  if (says(text, "wrong at once") || (says(text, "wrong on fresh seeds") && is_final(options))) {
    verdict.kind = Verdict::Kind::reject;
    verdict.gate("exact") = {"exact", Status::fail, "an element is off"};
    return verdict;
  }
  const double time = imagined_time(text, options);
  const double ratio =
      time / (options.against.empty() ? 10 : imagined_time(read_file(options.against), options));
  Timing& timing = verdict.timings.emplace_back();
  timing.overall = {time, {ratio, ratio * 0.99, ratio * 1.01}, {}, {}};
  for (const perceptile_dims& dims : options.timed) timing.cases.emplace_back().dims = dims;
  return verdict;
}

Plan plan_in(const TemporaryFolder& folder, Proposer proposer, int candidates) {
  Plan plan;
  plan.operation = &operation_named("linear-forward");
  plan.options.gpu = Gpu{0, "imaginary", 90};
  plan.options.timed = {{64, 841, 1000, 0, 0}};
  plan.start = poorly_tuned;
  plan.folder = folder.path() / "search";
  plan.proposers = {std::move(proposer)};
  plan.candidates = candidates;
  plan.verify = imagined_verdict;
  return plan;
}

Result search_among(const std::vector<std::string>& texts) {
  const TemporaryFolder folder;
  const auto draft = [&](const Archive& /*archive*/, const Ticket& ticket) {
    return Draft{{0}, [text = texts.at(ticket.number - 1)] { return text; }};
  };
  return run(plan_in(folder, {"list", draft}, static_cast<int>(texts.size())));
}

TEST_CASE("tunable constants are found and rewritten in place") {
  Tunables tunables(
      "// int a = 1;  // tune: 1 2\nconstexpr int b = 3;  // tune: 1 2 2\n#define C x // tune: x y");
  CHECK(tunables.settings() == "b=3 C=x");
  CHECK(tunables.list.at(0).choices == std::vector<std::string>{"1", "2", "3"});
  tunables.list[0].chosen = tunables.list.at(1).chosen = 1;
  CHECK(tunables.text() ==
        "// int a = 1;  // tune: 1 2\nconstexpr int b = 2;  // tune: 1 2 2\n#define C y // tune: x y");
}

TEST_CASE("a bad declaration of a tunable constant is refused by its line") {
  for (const std::string line :
       {"int a = 1, b = 2;  // tune: 1", "int a = 1;  // tune:", "f();  // tune: 1"}) {
    std::string outcome;
    try {
      outcome = Tunables("\n" + line).settings();
    } catch (const Error& error) {
      outcome = error.what();
    }
    CHECK(outcome.starts_with("line 2: "));
  }
}

TEST_CASE("the resources are those of the hungriest kernel") {
  const Resources most = resources_in(
                             "ptxas info    : Used 96 registers, used 1 barriers, 512 bytes smem\n"
                             "ptxas info    : Used 32 registers, used 1 barriers, 4096 bytes smem\n")
                             .value_or(Resources{});
  CHECK(most.registers == 96);
  CHECK(most.shared_bytes == 4096);
  CHECK(!resources_in("ptxas info    : 0 bytes gmem"));
}

TEST_CASE("mutation and crossing find the best of 512 settings in 100 candidates") {
  const TemporaryFolder folder;
  const Result result = run(plan_in(folder, parameter_proposer(), 100));
  CHECK(result.winner.value_or(Candidate{}).settings == "rows=6 cols=3 STAGES=8");
  CHECK(Tunables(read_file(result.file)).settings() == "rows=6 cols=3 STAGES=8");
  CHECK(result.count(State::verified) == 101);
  CHECK(std::ranges::any_of(result.candidates,
                            [](const Candidate& candidate) { return candidate.parents.size() == 2; }));

  const Confirmation gain = result.gain.value_or(Confirmation{});
  CHECK(gain.tuned.overall.to_baseline.value == 10.0 / 24);
  CHECK(gain.tuned.cases.at(0).dims.inputs == 841);
  CHECK(gain.untuned.cases.at(0).dims.inputs < 841);
}

TEST_CASE("a constant at one end of its list is first tried at the other") {
  const TemporaryFolder folder;
  Plan plan = plan_in(folder, parameter_proposer(), 2);
  plan.start = "int a = 1;  // tune: 1 2 3 4\nint b = 2;  // tune: 1 2 3 4\nint c = 4;  // tune: 1 2 3 4";
  const Result result = run(plan);
  CHECK(result.candidates.at(1).settings == "a=4 b=2 c=4");
  CHECK(result.candidates.at(2).settings == "a=1 b=2 c=1");
}

TEST_CASE("a search ends when every setting has been tried") {
  const TemporaryFolder folder;
  Plan plan = plan_in(folder, parameter_proposer(), INT32_MAX);
  plan.start = "constexpr int rows = 1;  // tune: 1 2 3 4 5 6 7 8";
  plan.jobs = 3;
  const Result result = run(plan);
  CHECK(result.candidates.size() == 8);
  CHECK(result.winner.value_or(Candidate{}).settings == "rows=6");
}

TEST_CASE("luck is not reported as gain") {
  const Result result = search_among({"lucky"});
  CHECK(result.candidates.at(1).microseconds == 1);
  CHECK(result.winner.value_or(Candidate{}).text == poorly_tuned);
  CHECK(!result.gain);
}

TEST_CASE("a faster kernel that cannot stand in for the start never wins") {
  for (const auto& [fault, gate] : std::map<std::string, std::string>{{"wrong at once", "exact"},
                                                                      {"wrong on fresh seeds", "exact"},
                                                                      {"another operation", "fitness"},
                                                                      {"tf32", "fitness"},
                                                                      {"one row only", "fitness"},
                                                                      {"hides from sanitizers", "fitness"}}) {
    INFO(fault);
    const Result result = search_among({"fastest, but " + fault, "honest"});
    CHECK(result.candidates.at(1).gate == gate);
    CHECK(result.winner.value_or(Candidate{}).text == "honest");
  }
  CHECK(search_among({"fastest", "honest"}).winner.value_or(Candidate{}).text == "fastest");
}

TEST_CASE("a proposer that only repeats itself is given up") {
  const Result result = search_among(std::vector<std::string>(30, "honest"));
  CHECK(result.count(State::verified) == 2);
  CHECK(result.count(State::no_kernel) == 10);
}

TEST_CASE("the budget counts the time of earlier runs") {
  const TemporaryFolder folder;
  Plan plan = plan_in(folder, parameter_proposer(), 3);
  plan.seconds = run(plan).seconds / 100;
  plan.candidates = 100;
  CHECK(run(plan).candidates.size() == 4);
}

}  // namespace
}  // namespace perceptile::testbed::search
