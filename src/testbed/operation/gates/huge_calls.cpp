// Calls that are too large to fill, for a grid that is cut off at a limit or a count that has only 32 bits.
#include "testbed/operation/gates/single_calls.hpp"

namespace perceptile::testbed::gates {
namespace {

constexpr std::int64_t long_side = 1 << 26;
/// These make 1.4 * 2^32 elements. So the last quarter lies beyond 2^32, and the count's low 32 bits are a
/// positive int.
constexpr std::int64_t narrow_side = 1024, wide_side = 5'865'472;

/// Each axis alone, and then each pair. The other sizes stay those of `least`.
std::vector<perceptile_dims> huge_sizes(const Operation& operation, const perceptile_dims& least) {
  std::vector<perceptile_dims> sizes;
  for (const auto* axis = axes.begin(); axis != axes.end(); ++axis) {
    if (least.**axis == 0) continue;
    // A row of a loss is one sum.
    if (operation.id != PERCEPTILE_LOSS || axis == axes.begin())
      sizes.emplace_back(least).** axis = long_side;
    for (const auto* other = axis + 1; other != axes.end(); ++other) {
      if (least.**other == 0) continue;
      sizes.emplace_back(least).** axis = wide_side;
      sizes.back().** other = narrow_side;
      if (operation.id == PERCEPTILE_LOSS) continue;
      sizes.emplace_back(least).** axis = wide_side / 64;
      sizes.back().** other = narrow_side * 64;
    }
  }
  return sizes;
}

void check_call(KernelUnderTest& subject, const perceptile_dims& dims) {
  const Operation& operation = subject.operation();
  const Problem problem = operation.outline(operation.case_of(dims, Values::both_signs, Spacing::dense, 0),
                                            subject.kernel().claims());
  HugeCall call{problem.args};
  for (const Tensor& tensor : problem.tensors) {
    const std::int64_t ld = dense_ld(tensor, subject.kernel().alignment);
    set_ld(call.args, tensor, ld);
    if (tensor.is_result() && tensor.has_ld) call.watched = call.operands.size();
    call.operands.push_back(
        {static_cast<std::int64_t>(tensor.pointer_at), tensor.rows * ld * size_of(tensor.type)});
  }
  const Tensor& result = problem.tensors[call.watched];
  if (result.size() < largest_matrix(operation, dims) || result.size() < long_side ||
      !shape_of(subject, dims))
    return;
  const HugeCall::Answer answer = subject.ask(call);
  if (answer != HugeCall::Answer::falls_short && answer != HugeCall::Answer::underruns) return;
  throw Rejection{
      Failure::wrong_result,
      fmt::format("it supports {}, but there {}\nLook for a grid that is capped with no loop to match, or a "
                  "count or an "
                  "index of 32 bits. Or have supports() decline such sizes.",
                  operation.describe(dims),
                  answer == HugeCall::Answer::underruns
                      ? "it reaches before the start of an operand"
                      : fmt::format("blocks from all over its grid never get to the last quarter of {}",
                                    result.name))};
}

}  // namespace

void check_huge_calls(KernelUnderTest& on_shim) {
  const Operation& operation = on_shim.operation();
  if (operation.id == PERCEPTILE_DEFORM) return;
  std::vector<std::int32_t> done;  // each layout or loss once, with one activation
  for (const Shape& least : fit(on_shim, {{1, 1, 1}}, operation.variants, Variants::each)) {
    if (std::ranges::count(done, least.dims.variant) > 0) continue;
    done.push_back(least.dims.variant);
    for (const perceptile_dims& dims : huge_sizes(operation, least.dims)) check_call(on_shim, dims);
  }
}

}  // namespace perceptile::testbed::gates
