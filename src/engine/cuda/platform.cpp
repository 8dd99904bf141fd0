#include "engine/cuda/platform.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "engine/cuda/feed.hpp"
#include "engine/cuda/gpu_machine.hpp"

namespace perceptile::cuda {
namespace {

class CudaPlatform final : public Platform {
 public:
  CudaPlatform(const Network& network, const Recipe& recipe, int device, const gemm::Card& card)
      : device_(device),
        context_{network, recipe, card},
        machine_(stream()),
        tallies_(elementwise::tally_parts, stream()) {}

  [[nodiscard]] const Context& context() const { return context_; }

  [[nodiscard]] std::optional<gemm::Card> card() const override { return context_.card; }
  [[nodiscard]] std::shared_ptr<void> enter() const override {
    return std::make_shared<DeviceScope>(device_);
  }
  [[nodiscard]] const abi::Machine& machine() const override { return machine_; }

  [[nodiscard]] std::shared_ptr<const void> upload(std::span<const std::byte> bytes) const override {
    const auto buffer = std::make_shared<Buffer<std::byte>>(bytes, stream());
    return {buffer, buffer->data()};
  }
  void copy(float* to, const float* from, std::size_t count) const override {
    cuda::copy(to, from, count, stream());
  }
  void wait() const override { stream().wait(); }

  void add_to_mean(const float* parameters, int member, float* means, std::size_t count) const override {
    elementwise::add_to_mean(parameters, member, means, static_cast<std::int64_t>(count), stream());
  }

  Batch fetch(const LoadedSplit& split, const Presentation& presentation, std::int64_t first,
              std::int64_t rows, perceptile_type type, abi::Launcher* launcher) override {
    Feed& feed = feeds_.try_emplace(type, context_.network, context_.recipe, stream(), type).first->second;
    return feed.fetch(split, presentation, first, static_cast<int>(rows), launcher);
  }

  void clear_tally() override { tallies_.clear(stream()); }
  void add_to_tally(const Batch& batch) override {
    elementwise::tally(context_.loss(), scores_of(batch), batch.targets, tallies_.data(), stream());
  }

  [[nodiscard]] Tally tally() const override {
    Tally total;
    for (const elementwise::Tally& part : tallies_.download(stream())) {
      total.loss += part.loss;
      total.errors += part.errors;
      total.finite = total.finite && part.overflows == 0;
    }
    return total;
  }

 private:
  [[nodiscard]] const Stream& stream() const { return context_.stream; }

  int device_;
  Context context_;
  GpuMachine machine_;
  std::map<perceptile_type, Feed> feeds_;
  Buffer<elementwise::Tally> tallies_;
};

}  // namespace

const Context& Context::of(Platform& platform) { return dynamic_cast<CudaPlatform&>(platform).context(); }

std::optional<LoadFailure> try_to_load(int index) {
  try {
    const DeviceScope scope(index);
    static_cast<void>(gemm::Card::current());
    return std::nullopt;
  } catch (const CudaError& error) {
    // Where a module did not load, the runtime may report only that its symbol is missing.
    constexpr std::array no_code{cudaErrorNoKernelImageForDevice, cudaErrorUnsupportedPtxVersion,
                                 cudaErrorJitCompilerNotFound,    cudaErrorJitCompilationDisabled,
                                 cudaErrorInvalidDeviceFunction,  cudaErrorInvalidSymbol,
                                 cudaErrorSymbolNotFound};
    return LoadFailure{CUDART_VERSION, std::ranges::count(no_code, error.status) > 0,
                       cudaGetErrorString(error.status)};
  }
}

std::string card_name(int index) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "describe itself");
  return properties.name;
}

std::unique_ptr<Platform> make_platform(const Network& network, const Recipe& recipe, int index,
                                        std::optional<gemm::Card> card) {
  const DeviceScope scope(index);
  return std::make_unique<CudaPlatform>(network, recipe, index, card ? *card : gemm::Card::current());
}

}  // namespace perceptile::cuda
