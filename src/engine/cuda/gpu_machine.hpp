#pragma once

#include "builtin.hpp"
#include "elementwise/elementwise.hpp"
#include "engine/abi/machine.hpp"
#include "engine/cuda/runtime.hpp"

namespace perceptile::cuda {

/// One stream of the current GPU, with the kernels of builtin.hpp.
class GpuMachine final : public abi::Machine {
 public:
  explicit GpuMachine(Stream stream) : stream_(std::move(stream)) {}
  explicit GpuMachine(cudaStream_t stream) : stream_(stream) {}

  [[nodiscard]] const abi::KernelTable& builtin() const override {
    static constexpr abi::KernelTable table{&builtin::linear_forward,
                                            &builtin::linear_backward,
                                            &builtin::weight_update,
                                            &builtin::activation_forward,
                                            &builtin::activation_backward,
                                            &builtin::loss,
                                            &builtin::deform,
                                            &builtin::product};
    static_assert(table.back() != nullptr, "an operation has no built-in kernel");
    return table;
  }

  [[nodiscard]] void* stream() const override { return cudaStream_t{stream_}; }

  [[nodiscard]] std::string failure(int status) const override {
    static_cast<void>(cudaGetLastError());  // so that the next launch is not blamed for it
    return "error " + std::to_string(status) + ", " + cudaGetErrorString(static_cast<cudaError_t>(status));
  }

  [[nodiscard]] std::shared_ptr<void> allocate(std::int64_t bytes) const override {
    // cudaMalloc aligns to at least 256 bytes.
    return stream_.allocate(bytes);
  }

  void narrow(perceptile_input from, perceptile_output to, std::int32_t storage,
              abi::Shape shape) const override {
    with_type(storage, [&]<typename T>(T /*kind*/) {
      elementwise::convert(view<const float>(from, shape), view<T>(to, shape), stream_);
    });
  }

  void widen(perceptile_input from, std::int32_t storage, perceptile_output to,
             abi::Shape shape) const override {
    with_type(storage, [&]<typename T>(T /*kind*/) {
      elementwise::convert_back(view<const T>(from, shape), view<float>(to, shape), stream_);
    });
  }

  void loss_gradient(const perceptile_loss_args& args, reference::Targets targets) const override {
    const abi::Shape shape{args.dims.rows, args.dims.outputs};
    elementwise::loss_gradient({Loss{args.dims.variant}, Activation{args.dims.activation}, args.smoothing},
                               view<const float>(args.z, shape), targets, args.scale,
                               view<float>(args.delta, shape), stream_);
  }

  void optimize(const reference::StepConstants<float>& step, int moments, const float* gradient,
                float* parameters, float* moment_values, std::int64_t count) const override {
    elementwise::optimize(step, moments, gradient, parameters, moment_values, count, stream_);
  }

 private:
  template <typename T, typename Operand>
  static Global<T> view(Operand matrix, abi::Shape shape) {
    return {static_cast<T*>(matrix.data), static_cast<int>(shape.rows), static_cast<int>(shape.columns),
            matrix.ld};
  }

  template <typename Body>
  static void with_type(std::int32_t storage, Body body) {
    if (storage == PERCEPTILE_FP16) return body(__half{});
    if (storage == PERCEPTILE_BF16) return body(__nv_bfloat16{});
    body(float{});
  }

  Stream stream_;
};

}  // namespace perceptile::cuda
