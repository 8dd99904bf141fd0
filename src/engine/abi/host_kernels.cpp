#include "engine/abi/host_kernels.hpp"

#include <algorithm>
#include <vector>

#include "reference/deform.hpp"
#include "reference/deform_abi.hpp"
#include "reference/linear.hpp"
#include "reference/loss.hpp"

namespace perceptile::abi {
namespace {

/// What a GPU's kernel would return: cudaErrorInvalidValue.
constexpr int invalid_value = 1;

const float* row_of(perceptile_input matrix, std::int64_t row) {
  return static_cast<const float*>(matrix.data) + row * matrix.ld;
}
float* row_of(perceptile_output matrix, std::int64_t row) {
  return static_cast<float*>(matrix.data) + row * matrix.ld;
}

/// The reference loops know no padding. This is the matrix itself if it has none, or else a copy in `spare`.
const float* unpadded(perceptile_input matrix, Shape shape, std::vector<float>& spare) {
  if (matrix.ld == shape.columns || shape.rows == 1) return row_of(matrix, 0);
  for (std::int64_t row = 0; row < shape.rows; ++row)
    spare.insert(spare.end(), row_of(matrix, row), row_of(matrix, row) + shape.columns);
  return spare.data();
}

int host_activate(const perceptile_activation_forward_args& args) {
  for (std::int64_t row = 0; row < args.dims.rows; ++row) {
    reference::activation_forward(args.dims.outputs, Activation{args.dims.activation}, row_of(args.z, row),
                                  row_of(args.output, row));
  }
  return 0;
}

int host_scale_by_slope(const perceptile_activation_backward_args& args) {
  for (std::int64_t row = 0; row < args.dims.rows; ++row) {
    reference::activation_backward(args.dims.outputs, Activation{args.dims.activation}, row_of(args.z, row),
                                   row_of(args.gradient, row), row_of(args.delta, row));
  }
  return 0;
}

int host_forward(const perceptile_linear_forward_args& args) {
  const auto [rows, inputs, outputs, activation, variant] = args.dims;
  std::vector<float> spare;
  const float* weights = unpadded(args.weights, {outputs, inputs}, spare);
  for (std::int64_t row = 0; row < rows; ++row) {
    reference::linear_forward(1, inputs, outputs, row_of(args.input, row), weights,
                              static_cast<const float*>(args.bias), row_of(args.z, row));
  }
  return host_activate({args.dims, {args.z.data, args.z.ld}, args.output});
}

int host_backward(const perceptile_linear_backward_args& args) {
  const auto [rows, inputs, outputs, activation, variant] = args.dims;
  std::vector<float> spare;
  const float* weights = unpadded(args.weights, {outputs, inputs}, spare);
  for (std::int64_t row = 0; row < rows; ++row)
    reference::linear_backward(1, inputs, outputs, row_of(args.delta, row), weights,
                               row_of(args.gradient, row));
  return 0;
}

int host_update(const perceptile_weight_update_args& args) {
  const auto [rows, inputs, outputs, activation, variant] = args.dims;
  std::vector<float> spare;
  const float* input = unpadded(args.input, {rows, inputs}, spare);
  std::vector<float> delta(rows);
  for (std::int64_t unit = 0; unit < outputs; ++unit) {
    for (std::int64_t row = 0; row < rows; ++row) delta[row] = row_of(args.delta, row)[unit];
    reference::weight_update(rows, inputs, 1, args.alpha, args.beta, delta.data(), input,
                             row_of(args.weights, unit), static_cast<float*>(args.bias) + unit);
  }
  return 0;
}

int host_loss(const perceptile_loss_args& args) {
  const auto [rows, inputs, classes, activation, kind] = args.dims;
  for (std::int64_t row = 0; row < rows; ++row) {
    reference::loss_and_delta(1, classes, Loss{kind}, Activation{activation}, args.smoothing, args.scale,
                              row_of(args.z, row), args.labels + row, args.loss + row,
                              row_of(args.delta, row));
  }
  return 0;
}

template <typename Pixel>
void deform_images(const perceptile_deform_args& args) {
  const InputMapping grid = reference::grid_of(args);
  const auto epoch = static_cast<std::uint32_t>(args.epoch);
  for (std::int64_t row = 0; row < args.dims.rows; ++row) {
    auto sample = static_cast<std::uint32_t>(args.first + row);
    if (args.shuffle != 0)
      sample = reference::shuffled(args.seed, epoch, static_cast<std::uint32_t>(args.count), sample);
    const reference::Image<Pixel> image{static_cast<const Pixel*>(args.images) + sample * args.dims.inputs,
                                        static_cast<int>(args.height), static_cast<int>(args.width)};
    args.output_labels[row] = args.labels[sample];
    reference::deform(image, grid, reference::from_abi(args.deformation), {args.seed, epoch, sample},
                      args.digits != 0 && reference::has_narrow_angle(args.labels[sample]),
                      row_of(args.output, row));
  }
}

int host_deform(const perceptile_deform_args& args) {
  if (!reference::is_valid(args)) return invalid_value;
  args.dims.variant == PERCEPTILE_UINT8 ? deform_images<std::uint8_t>(args) : deform_images<float>(args);
  return 0;
}

int host_product(const perceptile_gemm_args& args) {
  const auto [rows, depth, columns, activation, layout] = args.dims;
  if (layout != PERCEPTILE_NT && layout != PERCEPTILE_NN && layout != PERCEPTILE_TN) return invalid_value;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t column = 0; column < columns; ++column) {
      float sum = 0;
      for (std::int64_t k = 0; k < depth; ++k) {
        sum += (layout == PERCEPTILE_TN ? row_of(args.a, k)[row] : row_of(args.a, row)[k]) *
               (layout == PERCEPTILE_NT ? row_of(args.b, column)[k] : row_of(args.b, k)[column]);
      }
      float& c = row_of(args.c, row)[column];
      c = (args.beta == 0 ? 0 : args.beta * c) + args.alpha * sum;
    }
  }
  return 0;
}

int any_sizes(const perceptile_dims* dims) {
  return dims->rows > 0 && dims->inputs >= 0 && dims->outputs > 0 ? 1 : 0;
}

template <typename Args, int (*Run)(const Args&)>
int without_stream(const Args& args, void* /*workspace*/, void* /*stream*/) {
  return Run(args);
}

template <typename Args, int (*Run)(const Args&)>
constexpr perceptile_kernel on_host() {
  constexpr perceptile_operation operation = reference::Operands<Args>::operation;
  return reference::fp32_descriptor<Args, void*, without_stream<Args, Run>, any_sizes>(
      operation, reference::operations[operation].name, reference::every_activation);
}

constexpr perceptile_kernel loops[] = {on_host<perceptile_linear_forward_args, host_forward>(),
                                       on_host<perceptile_linear_backward_args, host_backward>(),
                                       on_host<perceptile_weight_update_args, host_update>(),
                                       on_host<perceptile_activation_forward_args, host_activate>(),
                                       on_host<perceptile_activation_backward_args, host_scale_by_slope>(),
                                       on_host<perceptile_loss_args, host_loss>(),
                                       on_host<perceptile_deform_args, host_deform>(),
                                       on_host<perceptile_gemm_args, host_product>()};
static_assert(std::size(loops) == operation_count);

}  // namespace

const KernelTable& host_kernels() {
  static constexpr KernelTable table = [] {
    KernelTable all{};
    for (const perceptile_kernel& kernel : loops) all[kernel.operation] = &kernel;
    return all;
  }();
  return table;
}

}  // namespace perceptile::abi
