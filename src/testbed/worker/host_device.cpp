// The host shim as a worker's device.
#include <fmt/format.h>
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>

#include "perceptile/error.hpp"
#include "testbed/worker/device.hpp"

namespace perceptile::testbed {
namespace {

class HostDevice final : public WorkerDevice {
 public:
  Kernel load(const std::string& source) override {
    Kernel kernel = Kernel::load(source);
    shim_ = static_cast<const perceptile_shim_control*>(symbol_of(source, "perceptile_shim"));
    if (shim_ == nullptr) throw Error("the kernel was not built for the host");
    return kernel;
  }

  Measurements measure(const std::vector<Kernel>& /*kernels*/, const Benchmark& /*benchmark*/) override {
    throw Error("nothing is timed on the host");
  }

  TrainingResult reporting_faults(const std::function<TrainingResult()>& job) override {
    try {
      TrainingResult result = job();
      throw_fault();
      return result;
    } catch (const Error&) {
      throw_fault();
      throw;
    }
  }

 private:
  struct Allocation {
    std::shared_ptr<void> memory;
    std::size_t bytes = 0;
  };

  void throw_fault() const {
    if (const Fault fault = take_fault(*shim_)) throw DeviceFault(fault.cause, fault.message);
  }

  /// Pages that are never touched cost nothing. Before the memory lie 8 GB that fault, where a negative
  /// 32-bit offset would land.
  static Allocation mapped(std::size_t bytes) {
    constexpr std::size_t guard_gap = std::size_t{8} << 30U;
    void* start =
        mmap(nullptr, guard_gap + bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
      throw DeviceFault(Failure::machine, "it cannot reserve addresses; is `ulimit -v` set?");
    const std::shared_ptr<void> whole(start, [=](void* memory) { munmap(memory, guard_gap + bytes); });
    return {{whole, static_cast<std::byte*>(start) + guard_gap}, bytes};
  }

  static void open(std::byte* first, std::size_t bytes) {
    constexpr std::size_t margin = 1 << 16;  // a multiple of every page size
    const std::size_t skipped = reinterpret_cast<std::uintptr_t>(first) % margin;
    if (mprotect(first - skipped, skipped + bytes, PROT_READ | PROT_WRITE) != 0)
      throw DeviceFault(Failure::machine, "it is out of memory");
  }

  std::vector<std::byte*> place(const std::vector<Region>& regions, bool exact) override {
    shim_->forget();
    allocations_.resize(2 * regions.size());
    std::vector<std::byte*> places;
    for (const Region& region : regions) {
      const std::size_t piece = region.image.size() / region.pieces;
      const std::size_t bytes = (region.pieces - 1) * region.stride + piece;
      Allocation& allocation = allocations_[2 * places.size() + (region.pieces > 1 ? 1 : 0)];
      if (exact) {
        void* memory = nullptr;
        if (posix_memalign(&memory, 256, bytes) != 0)
          throw DeviceFault(Failure::machine, "it is out of memory");
        allocation = {{memory, std::free}, 0};
        shim_->track(memory, bytes, region.written ? 1 : 0);
      } else if (allocation.bytes < bytes || region.pieces > 1) {
        allocation = mapped(std::max<std::size_t>(bytes, 16 << 20));
      }
      places.push_back(static_cast<std::byte*>(allocation.memory.get()));
      for (std::int64_t i = 0; i < region.pieces && !exact; ++i)
        open(places.back() + i * region.stride, region.pieces > 1 ? piece : allocation.bytes);
    }
    return places;
  }

  void copy(std::byte* to, const std::byte* from, std::size_t bytes) override {
    std::copy_n(from, bytes, to);
  }

  void execute(const Launch& launch, const std::function<void()>& fill, Call::Mode mode, std::int64_t count,
               Outcome& outcome) override {
    fill();
    // The shim has no graphs, but knows the stream of each launch. The trainer's is null, so this mode comes
    // last.
    if (mode == Call::Mode::graph) shim_->expect_stream(this);
    for (std::int64_t i = 0; i < count && outcome.status == 0; ++i) outcome.status = launch(this);
    outcome.status_text = shim_->error_name(outcome.status);
    throw_fault();
  }

  const perceptile_shim_control* shim_ = nullptr;
  std::vector<Allocation> allocations_;
};

}  // namespace

std::unique_ptr<WorkerDevice> host_device() { return std::make_unique<HostDevice>(); }

}  // namespace perceptile::testbed
