// The one table of the kernel ABI's operations: their names, and which arrays of their arguments they read
// and write.
#pragma once

#include <array>
#include <cstdint>

#include "perceptile/kernel_abi.h"

namespace perceptile::reference {

struct OperationInfo {
  perceptile_operation id;
  const char* name;
  bool has_activation = false;  ///< `dims.activation` means something to it
};

/// In the order of their values.
inline constexpr auto operations = std::to_array<OperationInfo>({
    {PERCEPTILE_LINEAR_FORWARD, "linear-forward", true},
    {PERCEPTILE_LINEAR_BACKWARD, "linear-backward"},
    {PERCEPTILE_WEIGHT_UPDATE, "weight-update"},
    {PERCEPTILE_ACTIVATION_FORWARD, "activation-forward", true},
    {PERCEPTILE_ACTIVATION_BACKWARD, "activation-backward", true},
    {PERCEPTILE_LOSS, "loss", true},
    {PERCEPTILE_DEFORM, "deform"},
    {PERCEPTILE_GEMM, "gemm"},
});

/// For a descriptor's `activations`.
constexpr std::uint32_t every_activation = (1U << PERCEPTILE_ACTIVATION_COUNT) - 1;

/// Whether a descriptor with this `operation` and these `bits` for its `activations` may be called with
/// `activation`.
constexpr bool lists_activation(std::int32_t operation, std::uint32_t bits, std::int32_t activation) {
  if (!operations.at(operation).has_activation) return true;
  const std::uint32_t listed = bits != 0 ? bits : (2U << PERCEPTILE_SILU) - 1;
  return activation >= 0 && activation < PERCEPTILE_ACTIVATION_COUNT && (listed >> activation & 1U) != 0;
}

/// Whether the kernel may be given this call. Ask this, and never `supports` alone.
inline bool serves(const perceptile_kernel& kernel, const perceptile_dims& dims) {
  return lists_activation(kernel.operation, kernel.activations, dims.activation) &&
         kernel.supports(&dims) != 0;
}

constexpr bool omits(std::uint32_t omissions, perceptile_omission what) { return (omissions & what) != 0; }

inline std::int64_t no_workspace(const perceptile_dims* /*dims*/) { return 0; }

/// Of a deterministic fp32 kernel for rows of any alignment. `Launch` takes the operation's arguments, the
/// workspace and a `Stream`.
template <typename Args, typename Stream, auto Launch, int (*Supports)(const perceptile_dims*)>
constexpr perceptile_kernel fp32_descriptor(
    perceptile_operation operation, const char* name, std::uint32_t listed,
    std::int64_t (*workspace_bytes)(const perceptile_dims*) = no_workspace) noexcept {
  const auto launch = [](const void* args, void* workspace, void* stream) -> int {
    constexpr int invalid_value = 1;  // cudaErrorInvalidValue
    const auto& typed = *static_cast<const Args*>(args);
    if (Supports(&typed.dims) == 0) return invalid_value;
    return Launch(typed, workspace, static_cast<Stream>(stream));
  };
  return {.abi_version = PERCEPTILE_ABI_VERSION_OF(operation),
          .operation = operation,
          .storage = PERCEPTILE_FP32,
          .arithmetic = PERCEPTILE_FP32,
          .deterministic = 1,
          .alignment = sizeof(float),
          .name = name,
          .supports = Supports,
          .workspace_bytes = workspace_bytes,
          .launch = launch,
          .activations = listed,
          .omissions = 0};
}

struct Shape {
  std::int64_t rows;
  std::int64_t columns;
};

enum class Access : std::uint8_t { read, write, both };

/// For each argument structure: its operation, and `visit`, which shows a visitor each matrix and vector of a
/// call.
template <typename Args>
struct Operands;

/// A result that is blended with `beta` times its old value.
constexpr Access blended(float beta) { return beta == 0 ? Access::write : Access::both; }

template <>
struct Operands<perceptile_linear_forward_args> {
  static constexpr perceptile_operation operation = PERCEPTILE_LINEAR_FORWARD;
  static void visit(auto& visitor, perceptile_linear_forward_args& args) {
    const auto [rows, inputs, outputs, activation, variant] = args.dims;
    visitor.matrix(args.input, {rows, inputs});
    visitor.matrix(args.weights, {outputs, inputs});
    visitor.vector(args.bias, outputs, Access::read);
    visitor.matrix(args.z, {rows, outputs});
    visitor.matrix(args.output, {rows, outputs});
  }
};

template <>
struct Operands<perceptile_linear_backward_args> {
  static constexpr perceptile_operation operation = PERCEPTILE_LINEAR_BACKWARD;
  static void visit(auto& visitor, perceptile_linear_backward_args& args) {
    const auto [rows, inputs, outputs, activation, variant] = args.dims;
    visitor.matrix(args.delta, {rows, outputs});
    visitor.matrix(args.weights, {outputs, inputs});
    visitor.matrix(args.gradient, {rows, inputs});
  }
};

template <>
struct Operands<perceptile_weight_update_args> {
  static constexpr perceptile_operation operation = PERCEPTILE_WEIGHT_UPDATE;
  static void visit(auto& visitor, perceptile_weight_update_args& args) {
    const auto [rows, inputs, outputs, activation, variant] = args.dims;
    visitor.matrix(args.input, {rows, inputs});
    visitor.matrix(args.weights, {outputs, inputs}, blended(args.beta));
    visitor.vector(args.bias, outputs, blended(args.beta));
    visitor.matrix(args.delta, {rows, outputs});
  }
};

template <>
struct Operands<perceptile_activation_forward_args> {
  static constexpr perceptile_operation operation = PERCEPTILE_ACTIVATION_FORWARD;
  static void visit(auto& visitor, perceptile_activation_forward_args& args) {
    const Shape shape{args.dims.rows, args.dims.outputs};
    visitor.matrix(args.z, shape);
    visitor.matrix(args.output, shape);
  }
};

template <>
struct Operands<perceptile_activation_backward_args> {
  static constexpr perceptile_operation operation = PERCEPTILE_ACTIVATION_BACKWARD;
  static void visit(auto& visitor, perceptile_activation_backward_args& args) {
    const Shape shape{args.dims.rows, args.dims.outputs};
    visitor.matrix(args.z, shape);
    visitor.matrix(args.gradient, shape);
    visitor.matrix(args.delta, shape);
  }
};

template <>
struct Operands<perceptile_loss_args> {
  static constexpr perceptile_operation operation = PERCEPTILE_LOSS;
  static void visit(auto& visitor, perceptile_loss_args& args) {
    const Shape shape{args.dims.rows, args.dims.outputs};
    visitor.matrix(args.z, shape);
    visitor.vector(args.labels, shape.rows, Access::read);
    visitor.vector(args.loss, shape.rows, Access::write);
    visitor.matrix(args.delta, shape);
  }
};

/// The images and their labels stay as they are stored.
template <>
struct Operands<perceptile_deform_args> {
  static constexpr perceptile_operation operation = PERCEPTILE_DEFORM;
  static void visit(auto& visitor, perceptile_deform_args& args) {
    visitor.matrix(args.output, {args.dims.rows, args.dims.outputs});
    visitor.vector(args.output_labels, args.dims.rows, Access::write);
  }
};

template <>
struct Operands<perceptile_gemm_args> {
  static constexpr perceptile_operation operation = PERCEPTILE_GEMM;
  static void visit(auto& visitor, perceptile_gemm_args& args) {
    const auto [rows, depth, columns, activation, layout] = args.dims;
    visitor.matrix(args.a, layout == PERCEPTILE_TN ? Shape{depth, rows} : Shape{rows, depth});
    visitor.matrix(args.b, layout == PERCEPTILE_NT ? Shape{columns, depth} : Shape{depth, columns});
    visitor.matrix(args.c, {rows, columns}, blended(args.beta));
  }
};

}  // namespace perceptile::reference
