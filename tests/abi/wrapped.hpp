// Outside kernels for the CPU or a GPU, made from the built-in ones. Each checks what the ABI promises it,
// and works on fp32 copies in its workspace, so that it can declare any storage type.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "engine/abi/machine.hpp"
#include "perceptile/device.hpp"

namespace perceptile::test {

struct Platform {
  Device device;
  std::unique_ptr<abi::Machine> (*machine)(void* stream);
};

struct Wrapping {
  int operation = PERCEPTILE_LINEAR_FORWARD;
  int storage = PERCEPTILE_FP32;
  int alignment = 4;
  std::function<bool(const perceptile_dims&)> supports = [](const perceptile_dims& /*dims*/) { return true; };
  /// Sees each call's arguments, and may change them. Any result but 0 is the launch's.
  std::function<int(void* args)> before = [](void* /*args*/) { return 0; };
};

class WrappedCall {
 public:
  static constexpr int misaligned = 716;  ///< cudaErrorMisalignedAddress

  static std::int64_t workspace_bytes(const perceptile_dims* dims) {
    return 4 * ((dims->rows + dims->outputs) * dims->inputs + (3 * dims->rows + 1) * dims->outputs);
  }

  WrappedCall(const Wrapping& wrapping, const abi::Machine& machine, void* workspace)
      : wrapping_(wrapping), machine_(machine), free_(static_cast<float*>(workspace)) {
    aligned_ = workspace != nullptr && reinterpret_cast<std::uintptr_t>(workspace) % 256 == 0;
  }

  int run(const void* args) {
    const auto [rows, inputs, outputs, activation, variant] = *static_cast<const perceptile_dims*>(args);
    const abi::Shape in{rows, inputs};
    const abi::Shape out{rows, outputs};
    const abi::Shape weights{outputs, inputs};
    const abi::Shape bias{1, outputs};
    const int layout = variant;
    switch (wrapping_.operation) {
      case PERCEPTILE_LINEAR_FORWARD:
        return run<perceptile_linear_forward_args>(args, [&](auto& a) {
          read(a.input, in), read(a.weights, weights), write(a.z, out), write(a.output, out);
          perceptile_input row{a.bias, 0};
          read(row, bias);
          a.bias = row.data;
        });
      case PERCEPTILE_LINEAR_BACKWARD:
        return run<perceptile_linear_backward_args>(
            args, [&](auto& a) { read(a.delta, out), read(a.weights, weights), write(a.gradient, in); });
      case PERCEPTILE_WEIGHT_UPDATE:
        return run<perceptile_weight_update_args>(args, [&](auto& a) {
          read(a.delta, out), read(a.input, in), write(a.weights, weights, a.beta);
          perceptile_output row{a.bias, 0};
          write(row, bias, a.beta);
          a.bias = row.data;
        });
      case PERCEPTILE_ACTIVATION_FORWARD:
        return run<perceptile_activation_forward_args>(
            args, [&](auto& a) { read(a.z, out), write(a.output, out); });
      case PERCEPTILE_ACTIVATION_BACKWARD:
        return run<perceptile_activation_backward_args>(
            args, [&](auto& a) { read(a.z, out), read(a.gradient, out), write(a.delta, out); });
      case PERCEPTILE_LOSS:
        return run<perceptile_loss_args>(
            args, [&](auto& a) { read(a.z, out), write(a.delta, out), note(a.labels, 0), note(a.loss, 0); });
      case PERCEPTILE_DEFORM:
        return run<perceptile_deform_args>(args,
                                           [&](auto& a) { write(a.output, out), note(a.output_labels, 0); });
      default:
        return run<perceptile_gemm_args>(args, [&](auto& a) {
          read(a.a, layout == PERCEPTILE_TN ? abi::Shape{in.columns, in.rows} : in);
          read(a.b, layout == PERCEPTILE_NT ? weights : abi::Shape{weights.columns, weights.rows});
          write(a.c, out, a.beta);
        });
    }
  }

 private:
  template <typename Args>
  int run(const void* untyped, const auto& copy_operands) {
    Args args = *static_cast<const Args*>(untyped);
    if (const int status = wrapping_.before(&args)) return status;
    copy_operands(args);
    if (!aligned_) return misaligned;
    const int status = machine_.builtin()[wrapping_.operation]->launch(&args, nullptr, machine_.stream());
    for (const auto& copy_back : results_) copy_back();
    return status;
  }

  void note(const void* data, std::int64_t ld) {
    const auto bytes = static_cast<std::uintptr_t>(ld * abi::element_bytes(wrapping_.storage));
    aligned_ = aligned_ && (reinterpret_cast<std::uintptr_t>(data) | bytes) % wrapping_.alignment == 0;
  }

  perceptile_output take(abi::Shape shape) {
    return {std::exchange(free_, free_ + shape.rows * shape.columns), shape.columns};
  }

  void read(perceptile_input& matrix, abi::Shape shape) {
    note(matrix.data, matrix.ld);
    const perceptile_output copy = take(shape);
    machine_.widen(matrix, wrapping_.storage, copy, shape);
    matrix = {copy.data, copy.ld};
  }

  void write(perceptile_output& matrix, abi::Shape shape, float beta = 0) {
    note(matrix.data, matrix.ld);
    const perceptile_output copy = take(shape);
    if (beta != 0) machine_.widen({matrix.data, matrix.ld}, wrapping_.storage, copy, shape);
    results_.emplace_back(
        [=, this] { machine_.narrow({copy.data, copy.ld}, matrix, wrapping_.storage, shape); });
    matrix = copy;
  }

  const Wrapping& wrapping_;
  const abi::Machine& machine_;
  float* free_;
  bool aligned_;
  std::vector<std::function<void()>> results_;
};

/// A descriptor's functions take no context, so each live kernel needs functions of its own.
template <std::size_t Number>
struct Slot {
  static inline Wrapping wrapping;
  static inline decltype(Platform::machine) machine;

  static Kernel fill(const Platform& platform, const Wrapping& how) {
    wrapping = how;
    machine = platform.machine;
    const auto supports = [](const perceptile_dims* dims) { return wrapping.supports(*dims) ? 1 : 0; };
    const auto launch = [](const void* args, void* workspace, void* stream) {
      return WrappedCall(wrapping, *machine(stream), workspace).run(args);
    };
    return {{PERCEPTILE_ABI_VERSION_OF(how.operation), how.operation, how.storage, how.storage, 1,
             how.alignment, "wrapped", supports, WrappedCall::workspace_bytes, launch, 0, 0},
            platform.device.is_cuda() ? Kernel::Runs::on_gpu : Kernel::Runs::on_host};
  }
};

/// The kernel works until eight more have been made.
inline Kernel wrapped(const Platform& platform, const Wrapping& how) {
  static constexpr std::array slots{Slot<0>::fill, Slot<1>::fill, Slot<2>::fill, Slot<3>::fill,
                                    Slot<4>::fill, Slot<5>::fill, Slot<6>::fill, Slot<7>::fill};
  static std::size_t made = 0;
  return slots[made++ % slots.size()](platform, how);
}

}  // namespace perceptile::test
