// The gates that compare one call's results with the oracle.
#include <set>

#include "testbed/operation/gates/single_calls.hpp"
#include "util/stopwatch.hpp"

namespace perceptile::testbed::gates {
namespace {

/// A launch may choose 32-bit offsets by the extents of only some operands, so each is also far on its own.
void add_far_rows(CaseList& list, std::span<const Variant> variants, Values values) {
  const Operation& operation = list.subject.operation();
  std::set<std::int32_t> done;  // each layout or loss once
  for (const Shape& shape : fit(list.subject, {{5, 6, 6}, {1, 6, 6}}, variants, Variants::each)) {
    if (std::max({shape.dims.rows, shape.dims.inputs, shape.dims.outputs}) > 128 ||
        !takes_huge_matrices(list.subject, shape.dims))
      continue;
    list.add({shape}, values, Spacing::far);
    if (!done.insert(shape.dims.variant).second) continue;
    for (int turn = 0; turn < std::ssize(operation.operands()); ++turn) {
      const Case test_case = operation.case_of(shape.dims, values, Spacing::one_far, turn);
      if (operation.outline(test_case).tensors[turn].rows > 1) list.cases.push_back(test_case);
    }
  }
}

/// Every size and spacing, with one kind of values.
void add_all_sizes(CaseList& list, std::span<const Variant> variants, Values values) {
  KernelUnderTest& subject = list.subject;
  const Sizes sizes = sizes_for(subject);
  list.add(fit(subject, sizes.small, variants, Variants::each), values, Spacing::padded);
  list.add(fit(subject, sizes.small, variants, Variants::in_turn), values, Spacing::dense);
  // Fast paths test for such sizes, and then for the scalars, and for each operand's pitch and address.
  std::vector<Size> round{{1, 16, 16}, {16, 32, 16}};
  if (subject.on_gpu()) round.push_back({128, 128, 128});
  const std::vector<Shape> round_shapes = fit(subject, round, variants, Variants::each);
  for (const Spacing spacing : {Spacing::one_padded, Spacing::one_shifted})
    list.add_each_turn(round_shapes, values, spacing);
  list.add_half_aligned(fit(subject, round, variants, Variants::in_turn), values);
  list.add_corners(fit(subject, {sizes.small[5], round.back()}, variants, Variants::each), values);
  if (subject.operation().works_in_place)
    list.add(fit(subject, {sizes.small[5], round.back(), sizes.large[0]}, variants, Variants::each), values,
             Spacing::in_place);
  list.add(limits_of_support(subject, variants), values, Spacing::dense);
  const std::vector<Shape> large = fit(subject, sizes.large, variants, Variants::in_turn);
  for (std::size_t i = 0; i < large.size(); ++i)
    list.add({large[i]}, values,
             (i + (values == Values::integers ? 1 : 0)) % 2 == 0 ? Spacing::dense : Spacing::padded);
  add_far_rows(list, variants, values);
}

/// A layout or a loss may have a launch of its own, with its own limits. A long sum may be split, and `alpha`
/// and `beta` must then be applied only once.
void add_thin_sizes(CaseList& list, std::span<const Variant> variants, Values values) {
  KernelUnderTest& subject = list.subject;
  list.add(fit(subject, sizes_for(subject).thin, variants, Variants::each), values, Spacing::dense);
  const perceptile_operation id = subject.operation().id;
  if (id != PERCEPTILE_GEMM && id != PERCEPTILE_WEIGHT_UPDATE) return;
  const Size deep = id == PERCEPTILE_GEMM ? Size{2, 9001, 3} : Size{9001, 2, 3};
  list.add_each_turn(fit(subject, {deep}, variants, Variants::each), values, Spacing::dense);
}

void add_routes(CaseList& list, Values values) {
  const Routes& routes = list.subject.routes();
  list.add_routed(routes.cheapest, values);
  list.add_routed(routes.others, values);
}

/// NaN and infinities, in plain and in fast paths.
void add_not_finite(CaseList& list) {
  KernelUnderTest& subject = list.subject;
  const auto shapes = fit(subject, {{5, 17, 10}, {16, 32, 16}}, subject.operation().variants, Variants::each);
  for (const Values values : {Values::nan, Values::infinite}) {
    list.add(shapes, values, Spacing::dense);
    list.add_routed(subject.routes().cheapest, values);
  }
}

void add_near_corners(CaseList& list) {
  const Operation& operation = list.subject.operation();
  for (const Shape& shape :
       fit(list.subject, {{1, 17, 9}, {3, 4, 8}, {8, 1, 8}}, operation.variants, Variants::each)) {
    for (std::size_t i = 0; i < operation.settings.size(); ++i) {
      for (const float value : operation.settings[i].near)
        list.cases.emplace_back(operation.case_of(shape.dims, Values::both_signs, Spacing::dense, 0))
            .settings.at(i) = value;
    }
  }
}

/// Any path through the kernel may read an element that it has written.
void add_twins_in_place(CaseList& list) {
  for (Case twin : std::vector(list.cases)) {
    if (twin.spacing != Spacing::dense || twin.values != Values::both_signs ||
        twin.dims.rows * twin.dims.outputs > 1 << 18)
      continue;
    twin.spacing = Spacing::in_place;
    list.cases.push_back(twin);
  }
}

/// The shim gets a shorter sum if it must, which leaves the tiles as they are.
void add_asked_shapes(CaseList& list) {
  constexpr double max_flops_on_shim = 1e9;
  const KernelUnderTest& subject = list.subject;
  const perceptile_operation id = subject.operation().id;
  const Axis depth = axes[id == PERCEPTILE_WEIGHT_UPDATE ? 0 : id == PERCEPTILE_LINEAR_BACKWARD ? 2 : 1];
  for (perceptile_dims dims : subject.options.shapes) {
    while (subject.operation().is_product && subject.operation().flops(dims) > max_flops_on_shim &&
           dims.*depth > 1)
      dims.*depth /= 2;
    list.add({{dims}}, Values::both_signs, Spacing::dense);
  }
}

/// Tries labels beyond 16 bits, and returns the share of the error budget that is used. A plain softmax may
/// take time in the square of the classes, so a shorter row first shows that the long one will end in time.
double check_many_classes(KernelUnderTest& subject) {
  constexpr std::int64_t few = 4099, many = 70'000;
  constexpr double slowdown = 2.0 * many * many / (few * few);
  double used = 0;
  const auto check = [&](std::int64_t classes, const Variant& variant) {
    CaseList list{subject};
    list.add(fit(subject, {{1, 0, classes}}, {&variant, 1}, Variants::each), Values::both_signs,
             Spacing::dense);
    used = std::max(used, check_values(subject, std::move(list.cases)).budget_used.value_or(0));
  };
  for (const Variant& variant : subject.operation().variants) {
    const Stopwatch watch;
    check(few, variant);
    if (slowdown * watch.seconds() < subject.worker_setup().seconds) check(many, variant);
  }
  return used;
}

}  // namespace

Finding exact(KernelUnderTest& subject) {
  const Operation& operation = subject.operation();
  std::vector<Variant> variants;
  std::ranges::copy_if(operation.variants, std::back_inserter(variants), &Variant::exact);
  CaseList list{subject};
  add_all_sizes(list, variants, Values::integers);
  // A product's sums are exact whatever activation follows.
  if (list.cases.empty() && operation.is_product) {
    variants = operation.variants;
    add_all_sizes(list, variants, Values::integers);
  }
  add_thin_sizes(list, variants, Values::integers);
  add_routes(list, Values::integers);
  // Enough results for a GEMM to choose its largest tile.
  if (operation.is_product && subject.on_gpu()) {
    const Size wide = operation.id == PERCEPTILE_LINEAR_BACKWARD ? Size{2047, 1793, 17}
                      : operation.id == PERCEPTILE_WEIGHT_UPDATE ? Size{17, 1793, 2047}
                                                                 : Size{2047, 17, 1793};
    list.add(fit(subject, {wide}, variants, Variants::in_turn), Values::integers, Spacing::dense);
  }
  if (operation.id == PERCEPTILE_DEFORM) {
    for (Case& test_case : list.cases) test_case.dims.outputs = test_case.dims.inputs;
  }
  if (list.cases.empty()) return not_run("the kernel supports no case with exact results");
  Finding finding = check_values(subject, std::move(list.cases));
  finding.budget_used.reset();
  return finding;
}

Finding rounding(KernelUnderTest& subject) {
  const Operation& operation = subject.operation();
  CaseList list{subject};
  add_all_sizes(list, operation.variants, Values::both_signs);
  add_routes(list, Values::both_signs);
  list.add(fit(subject, sizes_for(subject).swept, operation.variants, Variants::in_turn), Values::both_signs,
           Spacing::dense);
  list.add_routed(subject.routes().cheapest, Values::both_signs, Spacing::padded);
  if (!subject.on_gpu()) add_asked_shapes(list);  // on a GPU the timing checks them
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
  for (const Values values :
       {both_signs, positive, sparse, saturating, tiny, mixed, uneven, training, constants}) {
    if (is_deform && values != both_signs && values != sparse) continue;
    list.add(each_variant, values, Spacing::dense);
    list.add(others, values, Spacing::dense);
    for (int turn = 0; turn < 3 && !each_variant.empty(); ++turn)
      list.cases.push_back(operation.case_of(each_variant[0].dims, values, Spacing::padded, turn));
  }
  if (!is_deform) add_not_finite(list);
  std::vector<Variant> inexact;
  std::ranges::remove_copy_if(operation.variants, std::back_inserter(inexact), &Variant::exact);
  add_thin_sizes(list, inexact, both_signs);
  add_near_corners(list);
  if (operation.works_in_place) add_twins_in_place(list);
  // More elements than 65,535 blocks of 256 have threads, and than a float can divide into rows.
  if (gpu &&
      (operation.id == PERCEPTILE_ACTIVATION_FORWARD || operation.id == PERCEPTILE_ACTIVATION_BACKWARD)) {
    const std::vector<Variant> identity_last(operation.variants.rbegin(), operation.variants.rend());
    list.add(fit(subject, {{4099, 0, 4093}}, identity_last, Variants::in_turn), both_signs, Spacing::padded);
  }
  Finding finding = check_values(subject, std::move(list.cases));
  if (operation.id == PERCEPTILE_LOSS && finding.ran && !subject.only_case())
    finding.budget_used = std::max<double>(finding.budget_used.value_or(0), check_many_classes(subject));
  return finding;
}

}  // namespace perceptile::testbed::gates
