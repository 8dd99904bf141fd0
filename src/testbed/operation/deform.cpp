// The deformation. Its reference works in fp32, so the bound allows for the rounding of both sides.
#include "reference/deform.hpp"

#include "reference/deform_abi.hpp"
#include "testbed/operation/bounds.hpp"

namespace perceptile::testbed::declared {
namespace {

/// The height of the squarest picture with this many pixels.
std::int64_t height_of(std::int64_t pixels) {
  auto height = static_cast<std::int64_t>(std::sqrt(static_cast<double>(pixels)));
  while (pixels % height != 0) --height;
  return height;
}

// In the order of the settings' words.
enum class Kind : std::uint8_t { paper, all, none };
enum class Shading : std::uint8_t { both, noise, contrast };

/// Whole numbers are only ever resized, in any order.
Problem deform_inputs(const Case& test_case, Generator& generator) {
  using Args = perceptile_deform_args;
  const auto [rows, pixels, cells, activation, type] = test_case.dims;
  const bool whole = test_case.values == Values::integers;
  const Kind kind{static_cast<std::uint8_t>(test_case.settings[0])};
  Deformation limits{.enabled = kind != Kind::none && !whole};
  if (kind == Kind::all) limits = {limits.enabled, {3, 4}, {20, 30}, {5, 10}, 20, 5, 15, 1, 0.6F, 0.5F, 0.2F};
  // A fast path may test for either.
  const Shading shading{static_cast<std::uint8_t>(test_case.settings[1])};
  if (shading == Shading::noise) limits.contrast = 0;
  if (shading == Shading::contrast) limits.noise = 0;
  Args args{};
  args.dims = test_case.dims;
  args.first = generator.index(6);
  args.count = args.first + rows + generator.index(6);
  args.height = height_of(pixels);
  args.width = pixels / args.height;
  args.grid_height = height_of(cells);
  args.grid_width = cells / args.grid_height;
  args.seed = static_cast<std::uint64_t>(generator.index(INT64_MAX));
  args.epoch = static_cast<std::int32_t>(generator.index(2300));
  args.shuffle = kind != Kind::none ? 1 : 0;
  args.digits = kind != Kind::all ? 1 : 0;
  args.scale = kind == Kind::all && !whole ? 3.4F : 2;
  args.offset = kind == Kind::all && !whole ? -0.425F : -1;
  args.deformation = reference::to_abi(limits);
  args.interpolation = static_cast<std::int32_t>(test_case.settings[2]);
  Problem problem(
      test_case, generator, args,
      {vector("images", Tensor::Role::input, Type{type}, args.count * pixels, offsetof(Args, images)),
       vector("labels", Tensor::Role::input, Type::int32, args.count, offsetof(Args, labels)),
       matrix("output", Tensor::Role::output, generator, rows, cells, offsetof(Args, output)),
       vector("output_labels", Tensor::Role::output, Type::int32, rows, offsetof(Args, output_labels))});
  problem.tensors[0].aligned = problem.tensors[1].aligned = false;
  if (generator.is_blank()) return problem;
  for (std::int64_t i = 0; i < args.count * pixels; ++i) {
    const std::int64_t level =
        test_case.values == Values::sparse && generator.index(4) > 0 ? 0 : generator.index(256);
    const float ink = whole ? static_cast<float>(level % 17) / 16 : static_cast<float>(level) / 255;
    problem.tensors[0].values.push_back(type == PERCEPTILE_UINT8 ? static_cast<float>(level)
                                                                 : generator.held(ink));
  }
  for (std::int64_t i = 0; i < args.count; ++i)
    problem.tensors[1].values.push_back(static_cast<float>(generator.index(10)));
  return problem;
}

void deform_reference(Problem& problem) {
  const auto args = problem.typed<perceptile_deform_args>();
  const std::int64_t pixels = args.dims.inputs;
  const std::int64_t cells = args.dims.outputs;
  const bool is_bytes = args.dims.variant == PERCEPTILE_UINT8;
  const bool exact = problem.source.values == Values::integers && !is_bytes && pixels == cells;
  const Deformation limits = reference::from_abi(args.deformation);
  const InputMapping grid = reference::grid_of(args);
  // A look-up's position errs in proportion to the coordinates: the image's, and the grid's and the field's,
  // which a resize to fewer pixels magnifies. A pixel away lies the whole range of ink. The cubic is up
  // to 1.5 times as steep, and the sizes of its weights on the other axis add up to 1.375. Contrast magnifies
  // it all.
  const reference::Point step =
      reference::Resize::of(static_cast<int>(args.height), static_cast<int>(args.width), grid).step;
  const double on_grid = limits.enabled ? std::max({1.0F, step.y, step.x}) *
                                              (static_cast<double>(args.grid_width) + limits.alpha.high)
                                        : static_cast<double>(args.grid_width);
  const double reach = static_cast<double>(args.width) + on_grid;
  const double slope = grid.interpolation == Interpolation::bicubic ? 1.5 * 1.375 : 1;
  const double gain = slope * (limits.enabled ? 1 + limits.contrast : 1);
  const double unit = args.scale * (bounds::fp32_roundoff * reach * gain + bounds::function_unit(problem));
  const auto sample_at = [&](std::int64_t row) {
    const auto position = static_cast<std::uint32_t>(args.first + row);
    return args.shuffle != 0 ? reference::shuffled(args.seed, args.epoch, args.count, position) : position;
  };
  const std::vector<float>& labels = problem.tensors[1].values;
  Tensor& output = problem.tensors[2];
  problem.each_row({&output}, [&](std::int64_t row, std::int64_t place) {
    const std::uint32_t sample = sample_at(row);
    const auto first = problem.tensors[0].values.begin() + sample * pixels;
    std::vector<float> ink(first, first + pixels);
    for (float& value : ink)
      value = is_bytes ? reference::intensity(static_cast<std::uint8_t>(value)) : value;
    std::vector<float> values(cells);
    reference::deform(
        reference::Image<float>{ink.data(), static_cast<int>(args.height), static_cast<int>(args.width)},
        grid, limits, {args.seed, static_cast<std::uint32_t>(args.epoch), sample},
        args.digits != 0 && reference::has_narrow_angle(static_cast<std::int32_t>(labels[sample])),
        values.data());
    for (std::int64_t i = 0; i < cells; ++i)
      output.expected[place * cells + i] = bounds::stored(output, values[i], unit, exact);
  });
  problem.tensors[3].expected.clear();
  for (std::int64_t row = 0; row < args.dims.rows; ++row)
    problem.tensors[3].expected.push_back({labels[sample_at(row)]});
}

double deform_flops(const perceptile_dims& dims) {
  constexpr int blur_for_each_cell = 2 * 2 * 2 * reference::blur_taps;
  return static_cast<double>(dims.rows * (dims.inputs + blur_for_each_cell * dims.outputs));
}

}  // namespace

Operation deform() {
  return {.id = PERCEPTILE_DEFORM,
          .summary = "an epoch's images, shuffled, resized and deformed",
          .variants = {{"uint8 pixels", 0, PERCEPTILE_UINT8}, {"fp32 pixels", 0, PERCEPTILE_FP32, true}},
          .variant_words = {"fp32", "", "", "", "uint8"},
          .settings = {{.name = "deformation", .words = {"paper", "all", "none"}},
                       {.name = "shading", .words = {"both", "noise", "contrast"}},
                       {.name = "interpolation", .words = {"bilinear", "bicubic"}}},
          .timed = {{1, 784, 841, 0, PERCEPTILE_UINT8},
                    {64, 784, 841, 0, PERCEPTILE_UINT8},
                    {4096, 784, 841, 0, PERCEPTILE_UINT8}},
          .builtins = {{"deform", "deform/deform.cu"}},
          .make_inputs = deform_inputs,
          .oracle = deform_reference,
          .flops = deform_flops};
}

}  // namespace perceptile::testbed::declared
