// A GPU as a worker's device.
#include <fmt/format.h>

#include <algorithm>

#include "engine/cuda/runtime.hpp"
#include "testbed/timing/cublas.hpp"
#include "testbed/worker/device.hpp"
#include "testbed/worker/far_memory.hpp"
#include "testbed/worker/gpu_parts.hpp"

namespace perceptile::testbed {
namespace {

/// A card that is full, busy or absent is not the kernel's fault.
void require_of_machine(cudaError_t status, const char* deed) try {
  check(status, deed);
} catch (const Error& error) {
  throw DeviceFault(Failure::machine, error.what());
}

/// What the graph does that a launch must not, if anything.
std::string flaw_of(cudaGraph_t graph) {
  std::size_t count = 0;
  check(cudaGraphGetNodes(graph, nullptr, &count), "list a graph's nodes");
  if (count == 0) return "it puts no work on the stream that it is given";
  std::vector<cudaGraphNode_t> nodes(count);
  check(cudaGraphGetNodes(graph, nodes.data(), &count), "list a graph's nodes");
  for (cudaGraphNode_t node : nodes) {
    cudaGraphNodeType type{};
    check(cudaGraphNodeGetType(node, &type), "list a graph's nodes");
    if (type != cudaGraphNodeTypeKernel) continue;
    cudaKernelNodeAttrValue value{};
    check(cudaGraphKernelNodeGetAttribute(node, cudaKernelNodeAttributeAccessPolicyWindow, &value),
          "describe a launch");
    const cudaAccessPolicyWindow& window = value.accessPolicyWindow;
    if (window.num_bytes > 0 && window.hitProp == cudaAccessPropertyPersisting)
      return "it asks for data to persist in L2, which is state that outlives the call";
  }
  return {};
}

class GpuDevice final : public WorkerDevice {
 public:
  Kernel load(const std::string& source) override {
    if (const perceptile_kernel* linked = linked_kernel(source)) return {*linked, Kernel::Runs::on_gpu};
    Kernel kernel = Kernel::load(source);
    if (changed_variable_ == nullptr) {
      changed_variable_ = reinterpret_cast<Probe>(symbol_of(source, "perceptile_probe_changed_variable"));
      last_error_ = reinterpret_cast<Probe>(symbol_of(source, "perceptile_probe_last_error"));
      if (changed_variable_ != nullptr) changed_variable_();
    }
    return kernel;
  }

  [[nodiscard]] bool has_cublas() const override { return Cublas::is_installed(); }

  Measurements measure(const std::vector<Kernel>& kernels, const Benchmark& benchmark) override {
    return run_benchmark(kernels, benchmark, stream_);
  }

 private:
  using Probe = const char* (*)();

  struct Allocation {
    std::shared_ptr<void> memory;
    std::size_t bytes = 0;
  };

  std::vector<std::byte*> place(const std::vector<Region>& regions, bool exact) override {
    far_.clear();
    allocations_.resize(regions.size());
    std::vector<std::byte*> places;
    for (const Region& region : regions) {
      Allocation& allocation = allocations_[places.size()];
      const std::size_t bytes = region.image.size();
      if (region.pieces > 1) {
        places.push_back(far_.emplace_back(std::make_unique<FarMemory>(region.pieces, bytes / region.pieces,
                                                                       region.stride))
                             ->data());
        continue;
      }
      if (exact || allocation.bytes < bytes) {
        allocation = {nullptr, exact ? bytes : std::max<std::size_t>(bytes, 32 << 20)};
        void* memory = nullptr;
        require_of_machine(cudaMalloc(&memory, allocation.bytes), "allocate an operand");
        allocation.memory = {memory, cuda::Destroyer<cudaFree>{}};
      }
      places.push_back(static_cast<std::byte*>(allocation.memory.get()));
    }
    return places;
  }

  void copy(std::byte* to, const std::byte* from, std::size_t bytes) override {
    cuda::copy(to, from, bytes, stream_);
  }

  /// The whole device is waited for, so that work on the wrong stream is left for the graph to show.
  void execute(const Launch& launch, const std::function<void()>& fill, Call::Mode mode, std::int64_t count,
               Outcome& outcome) override {
    const auto wait = [] { check(cudaDeviceSynchronize(), "run the kernel"); };
    if (mode == Call::Mode::graph) {
      replay(launch, fill, outcome);
    } else {
      fill();
      wait();
      // With a wait after this, another process could get the card and wipe the poison away.
      if (mode == Call::Mode::plain) poison_shared_memory(stream_);
      for (std::int64_t i = 0; i < count && outcome.status == 0; ++i) outcome.status = launch(stream_);
    }
    wait();
    outcome.status_text = cudaGetErrorName(static_cast<cudaError_t>(outcome.status));
    if (last_error_ != nullptr) outcome.lost_error = last_error_();
    if (changed_variable_ != nullptr && outcome.state.empty()) outcome.state = changed_variable_();
  }

  /// Memory is filled after the capture, which undoes any work that escaped it.
  void replay(const Launch& launch, const std::function<void()>& fill, Outcome& outcome) {
    check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal), "start a capture");
    outcome.status = launch(stream_);
    cudaGraph_t captured = nullptr;
    const cudaError_t status = cudaStreamEndCapture(stream_, &captured);
    const std::unique_ptr<CUgraph_st, cuda::Destroyer<cudaGraphDestroy>> graph(captured);
    outcome.graph_flaw = status == cudaSuccess
                             ? flaw_of(captured)
                             : std::string("it cannot be captured in a graph: ") + cudaGetErrorString(status);
    static_cast<void>(cudaGetLastError());
    if (!outcome.graph_flaw.empty()) return;
    cudaGraphExec_t instance = nullptr;
    check(cudaGraphInstantiate(&instance, captured), "instantiate a graph");
    const std::unique_ptr<CUgraphExec_st, cuda::Destroyer<cudaGraphExecDestroy>> runnable(instance);
    check(cudaDeviceSynchronize(), "run the kernel");
    fill();
    check(cudaGraphLaunch(instance, stream_), "start a graph");
  }

  cuda::Stream stream_;
  std::vector<Allocation> allocations_;
  std::vector<std::unique_ptr<FarMemory>> far_;
  Probe changed_variable_ = nullptr;
  Probe last_error_ = nullptr;
};

}  // namespace

Gpu describe_gpu(int index) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "describe itself");
  std::string uuid;
  for (const char byte : properties.uuid.bytes)
    uuid += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return {.index = index,
          .name = properties.name,
          .capability = 10 * properties.major + properties.minor,
          .uuid = uuid};
}

std::unique_ptr<WorkerDevice> gpu_device(int index) {
  require_of_machine(cudaSetDevice(index), "start");
  return std::make_unique<GpuDevice>();
}

}  // namespace perceptile::testbed
