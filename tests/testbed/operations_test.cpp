// The operations' declarations and the testbed's arithmetic, with no kernel's process.
#include <limits>
#include <set>

#include "engine/abi/host_kernels.hpp"
#include "support/catch.hpp"
#include "testbed/baseline.hpp"
#include "testbed/operation/gates/staging.hpp"

namespace perceptile::testbed {
namespace {

Problem with_expected(const Operation& operation, const Case& test_case) {
  Generator generator(test_case, {}, 7);
  Problem problem = operation.make_inputs(test_case, generator);
  operation.compute_expected(problem);
  return problem;
}

Case case_for(const Operation& operation, const Variant& variant, Values values, int turn) {
  return operation.case_of({25, operation.uses_inputs ? 35 : 0, 35, variant.activation, variant.variant},
                           values, Spacing::padded, turn);
}

perceptile_deform_args deformation_of(int turn) {
  const Operation& deform = operation_named("deform");
  return deform
      .outline(deform.case_of({1, 9, 9, 0, PERCEPTILE_UINT8}, Values::both_signs, Spacing::dense, turn))
      .typed<perceptile_deform_args>();
}

/// Runs the CPU's own kernel in the staged memory.
Outcome run_on_cpu(const Operation& operation, gates::Staging& staging) {
  Outcome outcome;
  outcome.images.reserve(staging.call.regions.size());
  for (const Region& region : staging.call.regions) {
    const void* pointer = outcome.images.emplace_back(region.image).data() + region.lead;
    std::memcpy(&staging.call.args.at(region.pointer_at), static_cast<const void*>(&pointer), sizeof pointer);
  }
  REQUIRE(abi::host_kernels().at(operation.id)->launch(staging.call.args.data(), nullptr, nullptr) == 0);
  return outcome;
}

}  // namespace

TEST_CASE("the CPU's kernels meet each operation's declaration and zeros do not") {
  using enum Values;
  for (const Operation& operation : operations()) {
    for (const Variant& variant : operation.variants) {
      int turn = 0;
      for (const Values values : {integers, both_signs, positive, sparse, saturating, tiny, mixed, uneven,
                                  constants, Values::nan, infinite}) {
        const Problem problem = with_expected(operation, case_for(operation, variant, values, turn++));
        CAPTURE(operation.name, problem.source.text(operation));
        gates::Staging staging(problem, 4, 0, gates::nan_poison);
        const Outcome outcome = run_on_cpu(operation, staging);
        auto results = staging.results(outcome);
        REQUIRE(compare_results(problem, results).complaint.empty());
        REQUIRE(staging.guard_violation(outcome).empty());
        const auto right = results;
        for (auto& result : results) std::ranges::fill(result, 0.0F);
        // A sparse operand may be all zeros, and so then may the right answer.
        REQUIRE(compare_results(problem, results).complaint.empty() ==
                (values == sparse && results == right));
      }
    }
  }
}

TEST_CASE("a case reads back from its text and names what it holds") {
  for (const Operation& operation : operations()) {
    for (const Variant& variant : operation.variants) {
      for (int turn = 0; turn < Operation::turns; ++turn) {
        const Case made = operation.case_of(case_for(operation, variant, Values::tiny, 0).dims, Values::tiny,
                                            Spacing::one_shifted, turn);
        const Case read = Case::parse(made.text(operation), operation);
        CAPTURE(made.text(operation));
        REQUIRE((are_same(read.dims, made.dims) && read.values == made.values &&
                 read.spacing == made.spacing && read.settings == made.settings &&
                 read.operand == made.operand));
      }
    }
  }
  const Operation& gemm = operation_named("gemm");
  CHECK(Case::parse("variant=2,alpha=0,spacing=one-padded,operand=b", gemm).text(gemm) ==
        "rows=1,inputs=1,outputs=1,variant=tn,values=signed,spacing=one-padded,operand=b,steps=1,beta=0,"
        "alpha=0");
  CHECK_THROWS_WITH(Case::parse("form=4", gemm), test::mentions("beta, alpha"));
  CHECK_THROWS_WITH(Case::parse("values=integers,alpha=0.3", gemm), test::mentions("exact"));
}

TEST_CASE("one wrong element is named whether it is NaN or slightly off") {
  const Operation& operation = operation_named("linear-backward");
  const Problem problem =
      with_expected(operation, case_for(operation, operation.variants[0], Values::both_signs, 0));
  gates::Staging staging(problem, 4, 0, gates::nan_poison);
  const auto right = staging.results(run_on_cpu(operation, staging));
  for (const float error :
       {1e-4F, std::numeric_limits<float>::quiet_NaN(), std::numeric_limits<float>::infinity()}) {
    auto results = right;
    results[2][4 * 35 + 6] += error;
    const Mismatch element = compare_results(problem, results).element.value_or(Mismatch{});
    REQUIRE((element.tensor == "gradient" && element.row == 4 && element.col == 6));
  }
}

TEST_CASE("a case that a copy of its input would pass does not discriminate") {
  const Operation& operation = operation_named("activation-forward");
  REQUIRE(!is_discriminating(with_expected(operation, {{4, 0, 9, PERCEPTILE_RELU, 0}, Values::positive})));
  REQUIRE(is_discriminating(with_expected(operation, {{4, 0, 9, PERCEPTILE_RELU, 0}, Values::both_signs})));
}

TEST_CASE("an interval holds 1 for equal times and not for a tenth more") {
  std::mt19937 random(1);
  std::normal_distribution<double> noise(10, 0.2);
  const auto draw_times = [&](double factor) {
    std::vector<double> times(21);
    for (double& time : times) time = factor * noise(random);
    return times;
  };
  int false_alarms = 0;
  for (int i = 0; i < 20; ++i) {
    const std::vector<double> baseline = draw_times(1);
    const Interval control = ratio_of(draw_times(1), baseline);
    false_alarms += widened(ratio_of(draw_times(1), baseline), control).excludes_one() ? 1 : 0;
    REQUIRE(widened(ratio_of(draw_times(1.1), baseline), control).low > 1);
  }
  REQUIRE(false_alarms <= 1);
}

TEST_CASE("a deformation gets contrast and noise in every pairing") {
  std::set<std::pair<bool, bool>> seen;
  for (int turn = 0; turn < Operation::turns; ++turn) {
    const auto limits = deformation_of(turn).deformation;
    if (limits.enabled != 0) seen.emplace(limits.contrast > 0, limits.noise > 0);
  }
  CHECK(seen.size() == 4);
}

TEST_CASE("each kind of deformation is tried with each interpolation") {
  std::set<std::pair<int, std::int32_t>> seen;
  for (int turn = 0; turn < Operation::turns; ++turn) {
    const auto args = deformation_of(turn);
    seen.emplace(args.deformation.enabled + 2 * args.digits, args.interpolation);
  }
  CHECK(seen.size() == 6);
}

TEST_CASE("a baseline flags a slower or lost kernel and no other") {
  const auto at = [](double first, double second, const std::string& card = "card") {
    const auto around = [](double ratio) { return Interval{ratio, 0.98 * ratio, 1.02 * ratio}; };
    return Baseline{card, {{"k.cu", {true, "cuBLAS", {{"a", around(first)}, {"b", around(second)}}}}}};
  };
  const auto kind = [&](const Baseline& now) { return compare(at(2, 3), now).at(0).kind; };
  REQUIRE(kind(at(2.02, 2.97)) == Change::Kind::none);
  REQUIRE(kind(at(2.2, 3.3)) == Change::Kind::slower);
  REQUIRE(kind(at(1.8, 2.7)) == Change::Kind::faster);
  REQUIRE(kind(at(1, 4.5)) == Change::Kind::slower);
  REQUIRE(kind(at(2.2, 3.3, "another card")) == Change::Kind::not_compared);
  REQUIRE(kind({"card", {}}) == Change::Kind::lost);
}

}  // namespace perceptile::testbed
