// Checks, plans and launches the 16-bit products. The .cu files beside this one instantiate it.
#pragma once

#include <algorithm>
#include <vector>

#include "gemm/ampere.cuh"
#include "gemm/hopper.cuh"
#include "tile/check.hpp"

namespace perceptile::gemm {

template <typename Epilogue>
cudaError_t launch_wgmma(const Card& card, cudaStream_t stream, std::span<const Product<Epilogue>> products,
                         const Plan& plan, bool beside) {
  hopper::Arguments<Epilogue> args{};
  args.schedule.tiling = plan.tiling();
  args.plan = plan;
  args.shared = SharedPlan::of(card, work_of<Epilogue>({}), plan);
  args.beside = beside;
  args.b_is_settled = std::ranges::all_of(products, &Product<Epilogue>::b_is_settled);
  for (std::size_t i = 0; i < products.size(); ++i) {
    args.epilogues[i] = products[i].epilogue;
    if (!args.terms[i].describe(products[i].a, products[i].b, plan)) return cudaErrorInvalidValue;
    args.gates[i] = products[i].gate;
    args.gated |= products[i].gate.flag != nullptr;
    args.schedule.add(products[i].shape());
  }
  if (const auto& [lower, b, correction_gate] = products[0].correction; lower.data != nullptr) {
    if (!args.correction.describe(lower, b, plan)) return cudaErrorInvalidValue;
    args.correction_gate = correction_gate;
    args.corrected = args.schedule.bottom_up = true;
  }
  if constexpr (OnlyStores<Epilogue>) {
    const auto& store = products[0].epilogue;
    bool blends = false;
    if constexpr (requires { store.alpha; }) blends = store.alpha != 1 || store.beta != 0;
    // TMA writes whole pieces of 16 bytes.
    args.sinks = store.wide.data == nullptr && !blends && store.rounded.aligned(16) &&
                 store.rounded.cols % 8 == 0 && plan.can_sink() &&
                 args.sink.describe(store.rounded, plan.cols);
  }
  // A cluster that splits the depth takes one tile only, so that its staging is never written twice.
  const int at_once = card.clusters_of(plan.cluster());
  const int clusters = plan.split > 1 ? args.schedule.tiles : std::min(args.schedule.tiles, at_once);
  const tile::Grid grid{dim3(clusters * plan.cluster()), 2 * plan.rows + 128,
                        static_cast<std::size_t>(args.shared.bytes), plan.cluster()};
  if constexpr (Epilogue::overlaps) {
    if (plan.can_overlap()) {
      return tile::launch(
          hopper::kernel<Epilogue, true>,
          {grid.blocks, tile::Pipeline::threads_with_finishers, grid.shared_bytes, grid.cluster}, stream,
          args);
    }
  }
  return tile::launch(hopper::kernel<Epilogue>, grid, stream, args);
}

/// Each of `mma_tiles` is a kernel of its own, and this finds the plan's from `Index` on.
template <std::size_t Index = 0, typename Epilogue>
cudaError_t launch_mma(cudaStream_t stream, std::span<const Product<Epilogue>> products, const Plan& plan) {
  if constexpr (Index == mma_tiles.size()) {
    return cudaErrorInvalidValue;
  } else {
    constexpr tile::BlockShape block = mma_tiles[Index];
    if constexpr (leaves_registers(block, Epilogue::widest)) {
      if (plan == Plan::of(block)) {
        ampere::Arguments<Epilogue> args{};
        args.schedule.tiling = plan.tiling();
        std::ranges::copy(products, args.products);
        for (const Product<Epilogue>& product : products) args.schedule.add(product.shape());
        return tile::launch(ampere::kernel<Epilogue, block.rows, block.cols, block.split>,
                            {dim3(args.schedule.tiles), 32 * block.warps, block.shared_bytes()}, stream,
                            args);
      }
    }
    return launch_mma<Index + 1>(stream, products, plan);
  }
}

template <typename Epilogue>
void check_operands(const Product<Epilogue>& product) {
  const auto& [a, b, epilogue, correction, b_is_settled, gate] = product;
  const tile::Shape shape = product.shape();
  if (shape.rows < 1 || shape.cols < 1 || shape.depth < 1)
    throw Error("a matrix product has an empty operand");
  if (shape.depth != (Epilogue::layout == Layout::nt ? b.cols : b.rows)) {
    throw Error("the operands of a matrix product differ in depth");
  }
  if (!a.aligned(16) || !b.aligned(16) || !correction.lower.aligned(16) || !correction.b.aligned(16)) {
    throw Error("the 16-bit matrix kernels need every operand's rows aligned to 16 bytes");
  }
  if (Epilogue::exit == Exit::fragments && shape.cols % 8 != 0)
    throw Error("this epilogue needs columns in multiples of 8");
  if (!Epilogue::can_correct && correction.lower.data != nullptr)
    throw Error("this epilogue takes no correction");
}

template <typename Epilogue>
void multiply(const Card& card, cudaStream_t stream, std::span<const Product<Epilogue>> products,
              const Options& options) {
  if (card.path == Path::none)
    throw Error("the 16-bit matrix kernels need a GPU of compute capability 8.0 or later");
  for (std::size_t done = 0; done < products.size(); done += Epilogue::group) {
    const auto group = products.subspan(done, std::min<std::size_t>(products.size() - done, Epilogue::group));
    std::vector<tile::Shape> shapes;
    for (const Product<Epilogue>& product : group) {
      check_operands(product);
      if (!shapes.empty() && product.correction.lower.data != nullptr)
        throw Error("only a launch's first product can have a correction");
      shapes.push_back(product.shape());
    }
    const Work work = work_of<Epilogue>(shapes, group[0].correction.lower.data != nullptr);
    const Card free = card.without(options.beside.value_or(0));
    const Plan plan = options.plan ? *options.plan : choose(free, work);
    check(card.path == Path::wgmma ? launch_wgmma(free, stream, group, plan, options.beside.has_value())
                                   : launch_mma(stream, group, plan),
          "start a matrix product");
  }
}

#define PERCEPTILE_INSTANTIATE_MULTIPLY(...) \
  template void multiply(const Card&, cudaStream_t, std::span<const Product<__VA_ARGS__>>, const Options&)

}  // namespace perceptile::gemm
