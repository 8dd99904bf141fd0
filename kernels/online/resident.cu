// The resident kernel, compiled for any plan and once more for each of the paper's nets on a Hopper card.
// With two warps to a scheduler nothing hides the arithmetic on a plan's numbers, so it pays to let the
// compiler do it.
#include <array>

#include "online/resident_block.cuh"
#include "tile/check.hpp"
#include "tile/together.cuh"

namespace perceptile::online {
namespace {

struct AnyPlan {
  static constexpr bool known = false;

  ResidentPlan plan;

  [[nodiscard]] __device__ const ResidentHead& head() const { return plan.head; }
  [[nodiscard]] __device__ const ResidentLayer& first() const { return plan.layers[0]; }
  [[nodiscard]] __device__ const ResidentLayer& top() const { return plan.layers[plan.hidden - 1]; }
  [[nodiscard]] __device__ int mailbox_words() const { return plan.mailbox_words; }
  [[nodiscard]] __device__ int overflow_floats() const { return plan.overflow_floats; }
  __device__ static bool owns(int owners) { return static_cast<int>(blockIdx.x) < owners; }
  __device__ static Activation activation(const ResidentCall& call) { return call.activation; }

  template <typename Visit>
  __device__ __forceinline__ void upward(Visit visit) const {
#pragma unroll 1
    for (int index = 0; index < plan.hidden; ++index) visit(plan.layers[index]);
  }
  template <typename Visit>
  __device__ __forceinline__ void downward(Visit visit) const {
#pragma unroll 1
    for (int index = plan.hidden - 1; index >= 0; --index) visit(plan.layers[index]);
  }
};

/// It is used only where the card that is there gives the very same plan.
template <int... Hidden>
struct PaperPlan {
  static constexpr bool known = true;
  static constexpr ResidentPlan plan =
      *ResidentPlan::of(std::array<int, sizeof...(Hidden) + 2>{841, Hidden..., 10}, {132, 227 * 1024});
  static constexpr int last = plan.hidden - 1;

  template <int Index>
  __device__ static ResidentLayer layer() {
    constexpr ResidentLayer copy = plan.layers[Index];
    return copy;
  }
  __device__ static ResidentHead head() {
    constexpr ResidentHead copy = plan.head;
    return copy;
  }
  __device__ static ResidentLayer first() { return layer<0>(); }
  __device__ static ResidentLayer top() { return layer<last>(); }
  __device__ static int mailbox_words() { return std::integral_constant<int, plan.mailbox_words>(); }
  __device__ static int overflow_floats() { return std::integral_constant<int, plan.overflow_floats>(); }
  __device__ static bool owns(int owners) {
    return owners == std::integral_constant<int, plan.blocks>() || AnyPlan::owns(owners);
  }
  __device__ static Activation activation(const ResidentCall& /*call*/) { return Activation::scaled_tanh; }

  template <int Index = 0, typename Visit>
  __device__ __forceinline__ static void upward(Visit visit) {
    visit(layer<Index>());
    if constexpr (Index < last) upward<Index + 1>(visit);
  }
  template <int Index = last, typename Visit>
  __device__ __forceinline__ static void downward(Visit visit) {
    visit(layer<Index>());
    if constexpr (Index > 0) downward<Index - 1>(visit);
  }
};

template <typename Plan>
__global__ void __launch_bounds__(resident_threads, 1)
    resident(const __grid_constant__ ResidentCall call, const __grid_constant__ Plan plan) {
  if (call.gate != nullptr && *call.gate == 0) return;
#ifndef __CUDA_ARCH_FEAT_SM90_ALL
  if constexpr (!Plan::known)
#endif
    ResidentBlock<Plan>(plan, call).train();
}

template <typename Plan>
void launch(Plan numbers, const ResidentPlan& plan, ResidentCall call, cudaStream_t stream) {
  const char* doing = "start the resident engine";
  const int shared_bytes = 4 * plan.shared_floats;
  check(cudaMemsetAsync(call.mailboxes, 0, 2 * sizeof(std::uint32_t) * plan.mailbox_words, stream), doing);
  const tile::Grid grid{dim3(plan.blocks), resident_threads, static_cast<std::size_t>(shared_bytes)};
  check(tile::launch_cooperative(resident<Plan>, grid, stream, call, numbers), doing);
}

}  // namespace

void train_resident(const gemm::Card& card, const ResidentPlan& plan, const ResidentCall& call,
                    cudaStream_t stream) {
  const auto try_each = [&](auto... compiled) {
    return ((compiled.plan == plan && (launch(compiled, plan, call, stream), true)) || ...);
  };
  if (card.path == gemm::Path::wgmma && call.activation == Activation::scaled_tanh &&
      call.targets.are_labels() &&
      try_each(PaperPlan<1000, 500>{}, PaperPlan<1500, 1000, 500>{}, PaperPlan<2000, 1500, 1000, 500>{},
               PaperPlan<2500, 2000, 1500, 1000, 500>{},
               PaperPlan<1000, 1000, 1000, 1000, 1000, 1000, 1000, 1000, 1000>{})) {
    return;
  }
  launch(AnyPlan{plan}, plan, call, stream);
}

}  // namespace perceptile::online
