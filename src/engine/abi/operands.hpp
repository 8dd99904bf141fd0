// For each argument structure, its operation, and which of its arrays are read and written.
#pragma once

#include "engine/abi/boundary.hpp"

namespace perceptile::abi {

template <typename Args>
struct Call;

/// A result that is blended with `beta` times its old value.
constexpr Access blended(float beta) { return beta == 0 ? Access::write : Access::both; }

template <>
struct Call<perceptile_linear_forward_args> {
  static constexpr perceptile_operation operation = PERCEPTILE_LINEAR_FORWARD;
  static void cross(Boundary& boundary, perceptile_linear_forward_args& args) {
    const auto [rows, inputs, outputs, activation, variant] = args.dims;
    boundary.matrix(args.input, {rows, inputs});
    boundary.matrix(args.weights, {outputs, inputs});
    boundary.vector(args.bias, outputs, Access::read);
    boundary.matrix(args.z, {rows, outputs});
    boundary.matrix(args.output, {rows, outputs});
  }
};

template <>
struct Call<perceptile_linear_backward_args> {
  static constexpr perceptile_operation operation = PERCEPTILE_LINEAR_BACKWARD;
  static void cross(Boundary& boundary, perceptile_linear_backward_args& args) {
    const auto [rows, inputs, outputs, activation, variant] = args.dims;
    boundary.matrix(args.delta, {rows, outputs});
    boundary.matrix(args.weights, {outputs, inputs});
    boundary.matrix(args.gradient, {rows, inputs});
  }
};

template <>
struct Call<perceptile_weight_update_args> {
  static constexpr perceptile_operation operation = PERCEPTILE_WEIGHT_UPDATE;
  static void cross(Boundary& boundary, perceptile_weight_update_args& args) {
    const auto [rows, inputs, outputs, activation, variant] = args.dims;
    boundary.matrix(args.input, {rows, inputs});
    boundary.matrix(args.weights, {outputs, inputs}, blended(args.beta));
    boundary.vector(args.bias, outputs, blended(args.beta));
    boundary.matrix(args.delta, {rows, outputs});
  }
};

template <>
struct Call<perceptile_activation_forward_args> {
  static constexpr perceptile_operation operation = PERCEPTILE_ACTIVATION_FORWARD;
  static void cross(Boundary& boundary, perceptile_activation_forward_args& args) {
    const Shape shape{args.dims.rows, args.dims.outputs};
    boundary.matrix(args.z, shape);
    boundary.matrix(args.output, shape);
  }
};

template <>
struct Call<perceptile_activation_backward_args> {
  static constexpr perceptile_operation operation = PERCEPTILE_ACTIVATION_BACKWARD;
  static void cross(Boundary& boundary, perceptile_activation_backward_args& args) {
    const Shape shape{args.dims.rows, args.dims.outputs};
    boundary.matrix(args.z, shape);
    boundary.matrix(args.gradient, shape);
    boundary.matrix(args.delta, shape);
  }
};

template <>
struct Call<perceptile_loss_args> {
  static constexpr perceptile_operation operation = PERCEPTILE_LOSS;
  static void cross(Boundary& boundary, perceptile_loss_args& args) {
    const Shape shape{args.dims.rows, args.dims.outputs};
    boundary.matrix(args.z, shape);
    boundary.vector(args.labels, shape.rows, Access::read);
    boundary.vector(args.loss, shape.rows, Access::write);
    boundary.matrix(args.delta, shape);
  }
};

/// The images and their labels stay as they are stored.
template <>
struct Call<perceptile_deform_args> {
  static constexpr perceptile_operation operation = PERCEPTILE_DEFORM;
  static void cross(Boundary& boundary, perceptile_deform_args& args) {
    boundary.matrix(args.output, {args.dims.rows, args.dims.outputs});
    boundary.vector(args.output_labels, args.dims.rows, Access::write);
  }
};

template <>
struct Call<perceptile_gemm_args> {
  static constexpr perceptile_operation operation = PERCEPTILE_GEMM;
  static void cross(Boundary& boundary, perceptile_gemm_args& args) {
    const auto [rows, depth, columns, activation, layout] = args.dims;
    boundary.matrix(args.a, layout == PERCEPTILE_TN ? Shape{depth, rows} : Shape{rows, depth});
    boundary.matrix(args.b, layout == PERCEPTILE_NT ? Shape{columns, depth} : Shape{depth, columns});
    boundary.matrix(args.c, {rows, columns}, blended(args.beta));
  }
};

}  // namespace perceptile::abi
