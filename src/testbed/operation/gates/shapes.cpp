#include "testbed/operation/gates/shapes.hpp"

#include <cmath>

#include "reference/portable.hpp"

namespace perceptile::testbed::gates {
namespace {

constexpr std::int64_t max_workspace = std::int64_t{1} << 30U;

bool is_affordable(const KernelUnderTest& subject, const perceptile_dims& dims) {
  return subject.operation().flops(dims) <= (subject.on_gpu() ? 1e9 : 4e7) &&
         largest_matrix(subject.operation(), dims) <= (subject.on_gpu() ? 1 << 24 : 1 << 20);
}

std::vector<Size> neighbours(Size size) {
  std::vector<Size> sizes{size, {1, size.inputs, size.outputs}};
  for (std::int64_t step = 2; step <= 256; step *= 2) {
    const std::int64_t inputs = round_up(size.inputs, step);
    const std::int64_t outputs = round_up(size.outputs, step);
    sizes.insert(sizes.end(), {{size.rows, inputs, size.outputs},
                               {size.rows, size.inputs, outputs},
                               {size.rows, inputs, outputs},
                               {round_up(size.rows, step), inputs, outputs},
                               {1, inputs, outputs}});
  }
  return sizes;
}

Query::Answer workspaces_of(KernelUnderTest& subject, std::vector<perceptile_dims> shapes) {
  Query query{0, std::move(shapes)};
  Query::Answer answer = subject.ask(query);
  if (answer.size() != query.shapes.size()) throw garbled_answer();
  for (std::size_t i = 0; i < answer.size(); ++i) {
    if (answer[i] < 0 && answer[i] != Query::unsupported)
      throw Rejection{Failure::bad_launch,
                      "workspace_bytes is negative for " + subject.operation().describe(query.shapes[i])};
    if (answer[i] > max_workspace) answer[i] = Query::unsupported;
  }
  return answer;
}

}  // namespace

std::int64_t largest_matrix(const Operation& operation, const perceptile_dims& dims) {
  return std::max({dims.rows * dims.inputs, dims.rows * dims.outputs,
                   operation.is_product ? dims.inputs * dims.outputs : 0});
}

std::vector<std::int64_t> sizes_among(std::span<const double> constants, std::int64_t most) {
  constexpr std::size_t max_sizes = 48;
  std::vector<std::int64_t> sizes;
  for (const double constant : constants) {
    if (constant >= 2 && constant <= static_cast<double>(most) && constant == std::trunc(constant))
      sizes.push_back(static_cast<std::int64_t>(constant));
  }
  // The gates' own sizes stand in for the smallest.
  if (sizes.size() > max_sizes) sizes.erase(sizes.begin(), sizes.end() - max_sizes);
  return sizes;
}

Sizes sizes_for(const KernelUnderTest& subject) {
  const Operation& operation = subject.operation();
  const bool gpu = subject.on_gpu();
  Sizes sizes;
  std::mt19937_64 random(subject.seed);
  const auto up_to = [&](std::int64_t most) { return 1 + static_cast<std::int64_t>(random() % most); };
  if (operation.id == PERCEPTILE_DEFORM) {
    sizes.small = {{1, 1, 1}, {3, 12, 20}, {2, 35, 35}, {7, 63, 130}, {1, 784, 841}, {5, 784, 841}};
    sizes.large = {{gpu ? 300 : 33, 784, 841},
                   {3, 765, 851},
                   {2, 1600, 4087},
                   {9, 1024, 1024},
                   {up_to(40), up_to(30) * up_to(30), up_to(30) * up_to(30)}};
    if (gpu) sizes.large.push_back({70000, 6, 6});
    return sizes;
  }
  sizes.small = {{1, 1, 1},   {1, 7, 5},    {2, 3, 2},    {3, 1, 13},   {13, 11, 1},
                 {5, 17, 10}, {1, 129, 33}, {15, 33, 31}, {17, 31, 65}, {33, 65, 15}};
  if (!gpu) {
    sizes.large = {{64, 128, 10},
                   {1, 841, 130},
                   {2, 5, 1031},
                   {3, 1031, 2},
                   {1031, 3, 5},
                   {65, 16, 64},
                   {up_to(40), up_to(90), up_to(90)}};
  } else {
    sizes.large = {{64, 128, 10},   {64, 64, 64},    {63, 127, 129}, {129, 63, 255}, {257, 129, 127},
                   {128, 256, 256}, {64, 1600, 128}, {1, 841, 2500}, {1, 1000, 500}, {1, 500, 10},
                   {8, 2000, 1500}, {32, 841, 500},  {4, 4096, 10},  {5, 37, 4099},  {4096, 16, 100},
                   {70000, 5, 3},   {2, 70000, 3},   {3, 2, 70000}};
    for (int i = 0; i < 4; ++i) sizes.large.push_back({up_to(300), up_to(400), up_to(400)});
  }
  // With tiles of 32 to 256, one of these has counts of tiles with a common factor, and one has unequal
  // counts.
  for (const auto& [one, other] : {std::pair(259, 261), {385, 131}}) {
    sizes.large.push_back(operation.id == PERCEPTILE_LINEAR_BACKWARD ? Size{one, other, 3}
                          : operation.id == PERCEPTILE_WEIGHT_UPDATE ? Size{3, one, other}
                                                                     : Size{one, 3, other});
  }
  // A plain softmax may take time in the square of the classes.
  sizes.thin = {{70000, 2, 2},
                {operation.is_product ? 2 : 1, 2, operation.id == PERCEPTILE_LOSS ? 4099 : 70000}};
  for (std::int64_t length = 4; length < swept_lengths; ++length)
    sizes.swept.insert(sizes.swept.end(), {{length, 3, 3}, {3, length, 3}, {3, 3, length}});
  if (operation.uses_inputs) {
    sizes.thin.push_back({2, 70000, 2});
    return sizes;
  }
  for (auto* list : {&sizes.small, &sizes.large, &sizes.thin}) {
    for (Size& size : *list) size.inputs = 0;
  }
  return sizes;
}

std::vector<Shape> fit(KernelUnderTest& subject, const std::vector<Size>& sizes,
                       std::span<const Variant> all_variants, Variants use) {
  std::vector<Variant> variants;
  std::ranges::copy_if(all_variants, std::back_inserter(variants),
                       [&](const Variant& variant) { return subject.lists(variant.activation); });
  std::vector<perceptile_dims> asked;
  std::vector<std::size_t> ends;  // of each group, whose first supported member is taken
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    for (std::size_t first = 0; first < (use == Variants::each ? variants.size() : 1); ++first) {
      for (const Size& size : neighbours(sizes[i])) {
        for (std::size_t turn = 0; turn < (use == Variants::each ? 1 : variants.size()); ++turn) {
          const Variant& variant = variants[(i + first + turn) % variants.size()];
          const perceptile_dims dims{size.rows, subject.operation().uses_inputs ? size.inputs : 0,
                                     size.outputs, variant.activation, variant.variant};
          if (is_affordable(subject, dims)) asked.push_back(dims);
        }
      }
      ends.push_back(asked.size());
    }
  }
  const Query::Answer workspaces = workspaces_of(subject, asked);
  std::vector<Shape> shapes;
  std::size_t at = 0;
  for (const std::size_t end : ends) {
    if (at < end && workspaces[at] == Query::unsupported) subject.note_declined(asked[at]);
    while (at < end && workspaces[at] == Query::unsupported) ++at;
    const auto is_same = [&](const Shape& shape) { return are_same(shape.dims, asked[at]); };
    if (at < end && std::ranges::none_of(shapes, is_same)) shapes.push_back({asked[at], workspaces[at]});
    at = end;
  }
  return shapes;
}

std::vector<Shape> limits_of_support(KernelUnderTest& subject, std::span<const Variant> variants) {
  constexpr std::int64_t longest = 70'000;
  std::vector<Shape> limits;
  if (subject.operation().id == PERCEPTILE_DEFORM) return limits;
  for (const Shape& least : fit(subject, {{2, 2, 2}}, variants, Variants::in_turn)) {
    for (const Axis axis : axes) {
      if (least.dims.*axis == 0) continue;
      std::vector<perceptile_dims> asked(longest, least.dims);
      for (std::int64_t i = 0; i < longest; ++i) asked[i].*axis = longest - i;
      const Query::Answer workspaces = workspaces_of(subject, asked);
      const auto taken =
          std::ranges::find_if(workspaces, [](auto bytes) { return bytes != Query::unsupported; });
      if (taken == workspaces.begin() || taken == workspaces.end()) continue;
      const perceptile_dims& dims = asked[taken - workspaces.begin()];
      if (is_affordable(subject, dims)) limits.push_back({dims, *taken});
    }
  }
  return limits;
}

bool takes_huge_matrices(KernelUnderTest& subject, const perceptile_dims& like) {
  // 65,280 is the last multiple of 256 within a grid's limit.
  const auto lengths = [](std::int64_t length) {
    return length == 0 ? std::vector{length}
                       : std::vector<std::int64_t>{length, 256, 4096, 65'280, 1 << 20, 1 << 24, 1 << 30};
  };
  Query query;
  for (const std::int64_t rows : lengths(like.rows)) {
    for (const std::int64_t inputs : lengths(like.inputs)) {
      for (const std::int64_t outputs : lengths(like.outputs)) {
        const perceptile_dims dims{rows, inputs, outputs, like.activation, like.variant};
        const std::int64_t elements = largest_matrix(subject.operation(), dims);
        if (elements > std::int64_t{1} << 31U && elements < std::int64_t{1} << 36U)
          query.shapes.push_back(dims);
      }
    }
  }
  return std::ranges::any_of(subject.ask(query),
                             [](std::int64_t bytes) { return bytes != Query::unsupported; });
}

std::optional<Shape> shape_of(KernelUnderTest& subject, const perceptile_dims& dims) {
  const std::int64_t workspace = workspaces_of(subject, {dims})[0];
  return workspace == Query::unsupported ? std::nullopt : std::optional(Shape{dims, workspace});
}

}  // namespace perceptile::testbed::gates
