// The gates that compare one call's results with the oracle.
#include "testbed/operation/gates/single_calls.hpp"

namespace perceptile::testbed::gates {
namespace {

Finding check_values(KernelUnderTest& subject, std::vector<Case> cases) {
  return check_cases(subject, std::move(cases),
                     [&](const Problem& problem, std::int64_t workspace) -> std::optional<double> {
                       Staging staging(problem, subject.kernel().alignment, workspace, nan_poison);
                       const std::optional<Outcome> outcome = run_call(subject, problem, staging);
                       if (!outcome) return {};
                       return require_right(problem, staging, *outcome);
                     });
}

/// Every size and spacing, with one kind of values.
std::vector<Case> all_sizes(KernelUnderTest& subject, std::span<const Variant> variants, Values values) {
  const Sizes sizes = sizes_for(subject);
  std::vector<Case> cases;
  add_cases(cases, fit(subject, sizes.small, variants, Variants::each), values, Spacing::padded);
  add_cases(cases, fit(subject, sizes.small, variants, Variants::in_turn), values, Spacing::dense);
  // Fast paths test for such sizes, and then for the scalars, and for each operand's pitch and address.
  std::vector<Size> round{{1, 16, 16}, {16, 32, 16}};
  if (subject.on_gpu()) round.push_back({128, 128, 128});
  const std::vector<Shape> round_shapes = fit(subject, round, variants, Variants::each);
  for (const Spacing spacing : {Spacing::one_padded, Spacing::one_shifted})
    add_each_form(cases, round_shapes, values, spacing);
  add_cases(cases, limits_of_support(subject, variants), values, Spacing::dense);
  const std::vector<Shape> large = fit(subject, sizes.large, variants, Variants::in_turn);
  for (std::size_t i = 0; i < large.size(); ++i)
    add_cases(cases, {large[i]}, values,
              (i + (values == Values::integers ? 1 : 0)) % 2 == 0 ? Spacing::dense : Spacing::padded);
  for (const Shape& shape : fit(subject, {{5, 6, 6}, {1, 6, 6}}, variants, Variants::each)) {
    if (std::max({shape.dims.rows, shape.dims.inputs, shape.dims.outputs}) <= 128 &&
        takes_huge_matrices(subject, shape.dims))
      add_cases(cases, {shape}, values, Spacing::far);
  }
  return cases;
}

/// A layout or a loss may have a launch of its own, with its own limits. A long sum may be split, and `alpha`
/// and `beta` must then be applied only once.
void add_thin_sizes(std::vector<Case>& cases, KernelUnderTest& subject, std::span<const Variant> variants,
                    Values values) {
  add_cases(cases, fit(subject, sizes_for(subject).thin, variants, Variants::each), values, Spacing::dense);
  const perceptile_operation id = subject.operation().id;
  if (id != PERCEPTILE_GEMM && id != PERCEPTILE_WEIGHT_UPDATE) return;
  const Size deep = id == PERCEPTILE_GEMM ? Size{2, 9001, 3} : Size{9001, 2, 3};
  add_each_form(cases, fit(subject, {deep}, variants, Variants::each), values, Spacing::dense);
}

}  // namespace

Finding exact(KernelUnderTest& subject) {
  const Operation& operation = subject.operation();
  std::vector<Variant> variants;
  std::ranges::copy_if(operation.variants, std::back_inserter(variants), &Variant::exact);
  std::vector<Case> cases = all_sizes(subject, variants, Values::integers);
  // A product's sums are exact whatever activation follows.
  if (cases.empty() && operation.is_product) {
    variants = operation.variants;
    cases = all_sizes(subject, variants, Values::integers);
  }
  add_thin_sizes(cases, subject, variants, Values::integers);
  // Enough results for a GEMM to choose its largest tile.
  if (operation.is_product && subject.on_gpu()) {
    const Size wide = operation.id == PERCEPTILE_LINEAR_BACKWARD ? Size{2047, 1793, 17}
                      : operation.id == PERCEPTILE_WEIGHT_UPDATE ? Size{17, 1793, 2047}
                                                                 : Size{2047, 17, 1793};
    add_cases(cases, fit(subject, {wide}, variants, Variants::in_turn), Values::integers, Spacing::dense);
  }
  if (operation.id == PERCEPTILE_DEFORM) {
    for (Case& test_case : cases) test_case.dims.outputs = test_case.dims.inputs;
  }
  if (cases.empty()) return not_run("the kernel supports no case with exact results");
  Finding finding = check_values(subject, std::move(cases));
  finding.budget_used.reset();
  return finding;
}

Finding rounding(KernelUnderTest& subject) {
  const Operation& operation = subject.operation();
  std::vector<Case> cases = all_sizes(subject, operation.variants, Values::both_signs);
  const bool gpu = subject.on_gpu();
  const bool is_deform = operation.id == PERCEPTILE_DEFORM;
  const Size middling = is_deform ? Size{6, 784, 841} : gpu ? Size{67, 301, 71} : Size{33, 45, 19};
  const std::vector<Shape> each_variant = fit(subject, {middling}, operation.variants, Variants::each);
  const std::int64_t deep = gpu ? 4096 : 600;
  const std::vector<Shape> others =
      is_deform ? each_variant
                : fit(subject, {{1, 841, gpu ? 100 : 9}, {4, deep, 10}, {4, 10, deep}, {deep, 10, 4}},
                      operation.variants, Variants::in_turn);
  using enum Values;
  for (const Values values : {both_signs, positive, sparse, saturating, tiny, mixed, uneven, training}) {
    if (is_deform && values != both_signs && values != sparse) continue;
    add_cases(cases, each_variant, values, Spacing::dense);
    add_cases(cases, others, values, Spacing::dense);
    for (int form = 0; form < 3 && !each_variant.empty(); ++form)
      cases.push_back({each_variant[0].dims, values, Spacing::padded, form});
  }
  std::vector<Variant> inexact;
  std::ranges::remove_copy_if(operation.variants, std::back_inserter(inexact), &Variant::exact);
  add_thin_sizes(cases, subject, inexact, both_signs);
  // More elements than 65,535 blocks of 256 have threads, and than a float can divide into rows.
  if (gpu &&
      (operation.id == PERCEPTILE_ACTIVATION_FORWARD || operation.id == PERCEPTILE_ACTIVATION_BACKWARD)) {
    const std::vector<Variant> identity_last(operation.variants.rbegin(), operation.variants.rend());
    add_cases(cases, fit(subject, {{4099, 0, 4093}}, identity_last, Variants::in_turn), both_signs,
              Spacing::padded);
  }
  return check_values(subject, std::move(cases));
}

}  // namespace perceptile::testbed::gates
