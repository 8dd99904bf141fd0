#include "engine/cpu/host_machine.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "engine/abi/half.hpp"
#include "engine/abi/host_kernels.hpp"
#include "perceptile/error.hpp"
#include "reference/loss.hpp"
#include "util/memory.hpp"

namespace perceptile::cpu {
namespace {

template <typename From, typename To, To (*Convert)(From)>
void convert_rows(perceptile_input from, perceptile_output to, abi::Shape shape) {
  for (std::int64_t row = 0; row < shape.rows; ++row) {
    const From* source = static_cast<const From*>(from.data) + row * from.ld;
    std::transform(source, source + shape.columns, static_cast<To*>(to.data) + row * to.ld, Convert);
  }
}

void copy_rows(perceptile_input from, perceptile_output to, abi::Shape shape) {
  for (std::int64_t row = 0; row < shape.rows; ++row) {
    std::memcpy(static_cast<float*>(to.data) + row * to.ld,
                static_cast<const float*>(from.data) + row * from.ld, shape.columns * sizeof(float));
  }
}

class HostMachine final : public abi::Machine {
 public:
  [[nodiscard]] const abi::KernelTable& builtin() const override { return abi::host_kernels(); }
  [[nodiscard]] void* stream() const override { return nullptr; }
  [[nodiscard]] std::string failure(int status) const override { return "error " + std::to_string(status); }

  [[nodiscard]] std::shared_ptr<void> allocate(std::int64_t bytes) const override {
    if (bytes == 0) return nullptr;
    require_memory(static_cast<double>(bytes) / sizeof(float), "a kernel's data");
    void* memory = nullptr;
    // Unlike aligned_alloc this takes the exact size, so that a sanitizer sees a store just past the end.
    if (posix_memalign(&memory, abi::workspace_alignment, bytes) != 0)
      throw Error("a kernel's data cannot fit in memory");
    return {std::memset(memory, 0, bytes), [](void* owned) { std::free(owned); }};
  }

  void narrow(perceptile_input from, perceptile_output to, std::int32_t storage,
              abi::Shape shape) const override {
    if (storage == PERCEPTILE_FP32) copy_rows(from, to, shape);
    if (storage == PERCEPTILE_FP16) convert_rows<float, std::uint16_t, abi::to_fp16>(from, to, shape);
    if (storage == PERCEPTILE_BF16) convert_rows<float, std::uint16_t, abi::to_bf16>(from, to, shape);
  }

  void widen(perceptile_input from, std::int32_t storage, perceptile_output to,
             abi::Shape shape) const override {
    if (storage == PERCEPTILE_FP32) copy_rows(from, to, shape);
    if (storage == PERCEPTILE_FP16) convert_rows<std::uint16_t, float, abi::from_fp16>(from, to, shape);
    if (storage == PERCEPTILE_BF16) convert_rows<std::uint16_t, float, abi::from_bf16>(from, to, shape);
  }

  void loss_gradient(const perceptile_loss_args& args, reference::Targets targets) const override {
    for (std::int64_t row = 0; row < args.dims.rows; ++row) {
      float unused = 0;
      reference::loss_toward(1, args.dims.outputs, Loss{args.dims.variant}, Activation{args.dims.activation},
                             args.smoothing, args.scale,
                             static_cast<const float*>(args.z.data) + row * args.z.ld, targets.from(row),
                             &unused, static_cast<float*>(args.delta.data) + row * args.delta.ld);
    }
  }

  void optimize(const reference::StepConstants<float>& step, int moments, const float* gradient,
                float* parameters, float* moment_values, std::int64_t count) const override {
    for (std::int64_t i = 0; i < count; ++i) {
      if (moments == 0) reference::sgd_step(step, gradient[i], parameters[i]);
      if (moments == 1) reference::momentum_step(step, gradient[i], parameters[i], moment_values[i]);
      if (moments == 2)
        reference::adamw_step(step, gradient[i], parameters[i], moment_values[i], moment_values[count + i]);
    }
  }
};

}  // namespace

std::unique_ptr<abi::Machine> make_machine() { return std::make_unique<HostMachine>(); }

}  // namespace perceptile::cpu
