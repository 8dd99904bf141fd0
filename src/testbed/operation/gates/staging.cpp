#include "testbed/operation/gates/staging.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "reference/portable.hpp"
#include "testbed/worker/worker.hpp"

namespace perceptile::testbed::gates {
namespace {

constexpr std::int64_t min_guard = 4096;

}  // namespace

std::int64_t dense_ld(const Tensor& tensor, int alignment) {
  return tensor.has_ld ? round_up<std::int64_t>(tensor.cols,
                                                std::max<std::int64_t>(alignment / size_of(tensor.type), 1))
                       : tensor.cols;
}

void set_ld(Bytes& args, const Tensor& tensor, std::int64_t ld) {
  if (tensor.has_ld) std::memcpy(&args[tensor.pointer_at + offsetof(perceptile_input, ld)], &ld, sizeof ld);
}

Staging::Staging(const Problem& problem, int alignment, std::int64_t workspace, std::byte poison,
                 Call::Mode mode)
    : call{problem.args, {}, mode}, problem_(problem), workspace_(workspace) {
  const bool sanitized = mode == Call::Mode::sanitized;
  const Spacing spacing = problem.source.spacing;
  for (const Tensor& tensor : problem.tensors) {
    const std::int64_t element = size_of(tensor.type);
    const std::int64_t step = tensor.aligned ? std::max<std::int64_t>(alignment, element) : element;
    const std::int64_t row_bytes = round_up(tensor.cols * element, step);
    const bool is_picked = problem.source.operand == std::ssize(pitches_);
    const std::int64_t picked_bytes = step * problem.source.steps;
    const std::int64_t padding = spacing == Spacing::padded ? step * (1 + std::ssize(pitches_))
                                 : spacing == Spacing::one_padded && is_picked ? picked_bytes
                                                                               : 0;
    const std::int64_t shift = spacing == Spacing::one_shifted && is_picked ? picked_bytes
                               : spacing == Spacing::padded && !sanitized   ? step
                                                                            : 0;
    const bool overwrites = spacing == Spacing::in_place && tensor.is_result();
    const Tensor& contents = overwrites ? problem.tensors.at(pitches_.size() - 1) : tensor;
    const std::int64_t guard =
        sanitized ? 0
                  : round_up(min_guard + std::min<std::int64_t>(2 * row_bytes, 1 << 16), std::int64_t{256});
    Region region{.image = {},
                  .pointer_at = static_cast<std::int64_t>(tensor.pointer_at),
                  .also_at = static_cast<std::int64_t>(contents.pointer_at),
                  .lead = guard + shift,
                  .written = !sanitized || contents.role != Tensor::Role::output};
    std::int64_t pitch = row_bytes + padding;
    std::int64_t ld = pitch / element;
    if (is_far(spacing) && (is_picked || !picks_operand(spacing)) && tensor.rows > 1) {
      ld = round_up((std::int64_t{1} << 32U) / (tensor.rows - 1) + 1, std::int64_t{128});
      pitch = row_bytes + 2 * guard;
      region.pieces = tensor.rows;
      region.stride = ld * element;
    }
    region.image.assign(
        region.pieces > 1 ? tensor.rows * pitch : region.lead + (tensor.rows - 1) * pitch + row_bytes + guard,
        poison);
    for (std::int64_t row = 0; row < tensor.rows && contents.role != Tensor::Role::output; ++row)
      encode(tensor.type, std::span(contents.values).subspan(row * tensor.cols, tensor.cols),
             &region.image[region.lead + row * pitch]);
    set_ld(call.args, tensor, ld);
    pitches_.push_back(pitch);
    call.regions.push_back(std::move(region));
  }
  const std::int64_t guard = sanitized ? 0 : min_guard;
  if (workspace > 0)
    call.regions.push_back(
        {.image = Bytes(workspace + 2 * guard, poison), .lead = guard, .written = !sanitized});
}

std::vector<std::vector<float>> Staging::results(const Outcome& outcome) const {
  if (!std::ranges::equal(outcome.images, call.regions, {}, &Bytes::size,
                          [](const Region& region) { return region.image.size(); }))
    throw garbled_answer();
  std::vector<std::vector<float>> all;
  for (const Tensor& tensor : problem_.tensors) {
    const std::size_t i = all.size();
    std::vector<float>& values = all.emplace_back(tensor.expected.empty() ? 0 : tensor.size());
    for (std::int64_t row = 0; row < tensor.rows && !values.empty(); ++row)
      decode(tensor.type, &outcome.images[i][call.regions[i].lead + row * pitches_[i]],
             std::span(values).subspan(row * tensor.cols, tensor.cols));
  }
  return all;
}

std::string Staging::guard_violation(const Outcome& outcome) const {
  const Tensor scratch{
      .name = "workspace", .role = Tensor::Role::output, .type = Type::uint8, .cols = workspace_};
  for (std::size_t i = 0; i < call.regions.size(); ++i) {
    const Tensor& tensor = i < problem_.tensors.size() ? problem_.tensors[i] : scratch;
    const Region& region = call.regions[i];
    const std::int64_t element = size_of(tensor.type);
    const std::int64_t pitch = i < pitches_.size() ? pitches_[i] : workspace_;
    Bytes allowed = region.image;
    for (std::int64_t row = 0; row < tensor.rows && tensor.is_result(); ++row)
      std::copy_n(&outcome.images[i][region.lead + row * pitch], tensor.cols * element,
                  &allowed[region.lead + row * pitch]);
    if (allowed == outcome.images[i]) continue;
    const std::int64_t offset =
        std::ranges::mismatch(allowed, outcome.images[i]).in1 - allowed.begin() - region.lead;
    if (offset < 0) return fmt::format("it wrote {} bytes before the start of {}", -offset, tensor.name);
    const std::int64_t row = std::min(offset / pitch, tensor.rows - 1);
    const std::int64_t col = (offset - row * pitch) / element;
    const std::string place = fmt::format("{}[{}, {}]", tensor.name, row, col);
    if (col < tensor.cols) return "it changed its input " + place;
    return fmt::format("it wrote {}, outside the {} x {} elements", place, tensor.rows, tensor.cols);
  }
  return {};
}

}  // namespace perceptile::testbed::gates
