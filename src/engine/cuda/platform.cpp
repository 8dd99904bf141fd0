#include "engine/cuda/platform.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "engine/cuda/caller_stream.hpp"
#include "engine/cuda/feed.hpp"
#include "engine/cuda/gpu_machine.hpp"
#include "engine/cuda/staging.hpp"

namespace perceptile::cuda {
namespace {

class CudaPlatform final : public Platform {
 public:
  CudaPlatform(const Network& network, const Recipe& recipe, int device, const gemm::Card& card)
      : device_(device),
        context_{network, recipe, card},
        machine_(stream()),
        caller_(stream()),
        staging_(stream()),
        tallies_(elementwise::tally_parts, stream()),
        step_(1, stream()) {
    void* fault = nullptr;
    check(cudaHostAlloc(&fault, sizeof(reference::Fault), cudaHostAllocMapped), "allocate memory");
    fault_.reset(static_cast<reference::Fault*>(fault));
    *fault_ = reference::Fault::none;
    set_started_steps(0);
    context_.tally = tallies_.data();
    context_.step = step_.data();
  }

  [[nodiscard]] const Context& context() const { return context_; }

  [[nodiscard]] std::optional<gemm::Card> card() const override { return context_.card; }
  [[nodiscard]] std::shared_ptr<void> enter() const override {
    auto scope = std::make_shared<DeviceScope>(device_);
    caller_.follow_calls();
    return scope;
  }
  [[nodiscard]] std::shared_ptr<void> enter(void* theirs,
                                            std::initializer_list<ConstMatrixView> views) override {
    auto call = std::make_shared<Call>(*this, static_cast<cudaStream_t>(theirs));
    for (const ConstMatrixView& view : views) {
      if (view.data == nullptr) continue;
      if (view.memory == Memory::host && caller_.is_capturing())
        throw Error("a call with a matrix on the host waits, so a CUDA graph cannot capture it");
      require_memory_as_stated(view, device_);
    }
    return call;
  }
  void require_reachable(ConstMatrixView view) const override {
    const DeviceScope scope(device_);
    require_memory_as_stated(view, device_);
  }
  [[nodiscard]] bool was_captured() const override { return caller_.was_captured(); }
  [[nodiscard]] Memory memory() const override { return Memory::device; }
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
    return feed(type).fetch(split, presentation, first, static_cast<int>(rows), launcher);
  }

  StagedBatch empty_batch(std::int64_t rows, perceptile_type type) override {
    StagedBatch staged = feed(type).empty_batch(static_cast<int>(rows));
    staged.batch.gate = &step_.data()->open;
    return staged;
  }
  MatrixView scratch(Scratch which, std::int64_t rows, std::int64_t columns) override {
    return staging_.scratch(which, rows, columns);
  }
  void transfer(std::span<const reference::Transfer> transfers) override {
    staging_.transfer(transfers, nullptr, nullptr);
  }

  void begin_step(std::span<const reference::Transfer> transfers,
                  const reference::StepStart* start) override {
    staging_.transfer(transfers, start, step_.data());
  }
  void clip(const float* gradient, std::size_t count, float limit) override {
    if (clip_shares_.size() == 0) clip_shares_ = {elementwise::clip_shares, stream()};
    elementwise::clip(gradient, static_cast<std::int64_t>(count), limit, clip_shares_.data(), step_.data(),
                      stream());
  }
  [[nodiscard]] const reference::StepState* step_state() const override { return step_.data(); }
  [[nodiscard]] std::int64_t started_steps() const override { return step_.download(stream())[0].steps; }
  void set_started_steps(std::int64_t steps) override {
    // With unified addressing, which every supported card has, mapped memory has one address on both sides.
    step_.upload(std::array{reference::StepState{.steps = steps, .fault = fault_.get()}}, stream());
  }
  [[nodiscard]] reference::Fault fault() const override {
    return caller_.is_capturing() ? reference::Fault::none
                                  : *static_cast<volatile reference::Fault*>(fault_.get());
  }
  void replay(std::int64_t key, const std::function<void()>& enqueue) override {
    caller_.replay(key, enqueue);
  }

  void clear_tally() override {
    tallies_.clear(stream());
    if (fault() == reference::Fault::none) return;
    *fault_ = reference::Fault::none;
    reference::StepState state = step_.download(stream())[0];
    state.reopen();
    step_.upload(std::array{state}, stream());
  }
  void add_to_tally(const Batch& batch) override { add_loss(batch, {}); }
  void add_loss(const Batch& batch, const Deltas& deltas) override {
    elementwise::tally({.settings = context_.loss(),
                        .scores = scores_of(batch),
                        .targets = batch.targets,
                        .parts = tallies_.data(),
                        .weights = batch.weights,
                        .deltas = deltas.values,
                        .delta_scale = deltas.scale,
                        .step = step_.data()},
                       stream());
  }

  [[nodiscard]] Tally tally() const override {
    Tally total;
    for (const elementwise::Tally& part : tallies_.download(stream())) {
      total.loss += part.loss;
      total.errors += part.errors;
      total.rows += part.rows;
      total.finite = total.finite && part.overflows == 0;
    }
    return total;
  }

 private:
  class Call {
   public:
    Call(CudaPlatform& platform, cudaStream_t theirs) : device_(platform.device_), caller_(platform.caller_) {
      caller_.begin(theirs);
    }
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() { caller_.end(); }

   private:
    DeviceScope device_;
    CallerStream& caller_;
  };

  [[nodiscard]] const Stream& stream() const { return context_.stream; }
  Feed& feed(perceptile_type type) {
    return feeds_.try_emplace(type, context_.network, context_.recipe, stream(), type).first->second;
  }

  int device_;
  Context context_;
  GpuMachine machine_;
  CallerStream caller_;
  Staging staging_;
  std::map<perceptile_type, Feed> feeds_;
  Buffer<elementwise::Tally> tallies_;
  Buffer<reference::StepState> step_;
  Buffer<float> clip_shares_;
  std::unique_ptr<reference::Fault, Destroyer<cudaFreeHost>> fault_;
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
