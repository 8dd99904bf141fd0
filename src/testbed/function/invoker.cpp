// The worker's side of a translation. The harness in the object makes every CUDA call but those of the timer,
// so a GPU and the shim take the same path.
#include <cstring>

#include "testbed/function/harness/interface.h"
#include "testbed/function/mapping.hpp"
#include "testbed/function/messages.hpp"
#include "testbed/worker/device.hpp"

namespace perceptile::testbed::function {
namespace {

/// A wrapper may copy more of an array than the function touches.
constexpr std::size_t host_slack = std::size_t{1} << 32U;
constexpr std::size_t max_rehearsed_launches = 16;

class Invoker {
 public:
  Invoker(const std::string& shared_object, int gpu)
      : gpu_(gpu),
        device_(candidate_in(shared_object)),
        shim_(static_cast<const perceptile_shim_control*>(load_symbol(shared_object, "perceptile_shim"))) {
    require(device_.start(gpu, &stream_), "start the device", Failure::machine);
  }

  [[nodiscard]] std::vector<int> kinds() const { return {device_.kinds, device_.kinds + device_.count}; }

  Rehearse::Answer rehearse(const Rehearse& question) const {
    // A launcher may test its arrays for overlap, with each other and with what it allocates.
    constexpr std::int64_t between_arrays = std::int64_t{1} << 37U;
    int arrays = 1;
    for (const std::vector<Operand>& operands : question.calls) {
      for (const Operand& operand : operands) arrays = std::max(arrays, operand.buffer + 1);
    }
    const std::shared_ptr<std::byte> memory = map_zeros(arrays * between_arrays, PROT_NONE);
    for (int array = 0; array < arrays; ++array) {
      if (mprotect(memory.get() + array * between_arrays, host_slack, PROT_READ | PROT_WRITE) != 0)
        throw Error("the worker is out of memory");
    }
    shim_->sample_blocks(0);
    const auto threads_so_far = [&] {
      std::uint64_t launches = 0;
      std::uint64_t blocks = 0;
      std::uint64_t threads = 0;
      shim_->activity(&launches, &blocks, &threads);
      return threads;
    };
    Rehearse::Answer routes;
    for (const std::vector<Operand>& operands : question.calls) {
      const std::uint64_t threads = threads_so_far();
      const int error = device_.call(slots_for(operands, stream_, [&](int buffer) {
                                       return memory.get() + buffer * between_arrays;
                                     }).data());
      const bool refuses = device_.take_error() == 0 && (error != 0 || device_.refusal() != nullptr);
      const std::uint64_t hash = shim_->take_route() << 1U | 1U;
      Rehearse::Route& route =
          routes.emplace_back(Rehearse::Route{refuses ? 0 : hash, threads_so_far() - threads});
      route.grids.resize(max_rehearsed_launches);
      const std::size_t launches = shim_->take_grids(route.grids.data(), route.grids.size());
      route.grids.resize(launches > max_rehearsed_launches ? 0 : launches);
    }
    return routes;
  }

  Invoked run(Invoke& question) {
    if (shim_ != nullptr && question.keeps_to_stream) shim_->expect_stream(stream_);
    if (shim_ != nullptr) {
      shim_->sample_blocks(question.sampled_blocks);
      shim_->cut_grids(question.max_grid, question.spared_launches);
    }
    std::vector<std::shared_ptr<std::byte>> places;
    places.reserve(question.buffers.size());
    for (const Buffer& buffer : question.buffers) {
      places.push_back(buffer.on_device ? allocate(buffer.image.size())
                                        : map_zeros(buffer.image.size() + host_slack));
    }
    const std::vector<perceptile_slot> slots =
        slots_for(question.operands, stream_, [&](int buffer) { return places[buffer].get(); });

    Invoked invoked;
    int error = 0;
    const auto scratch = allocate(2 * question.copied_bytes + 1);
    for (int round = 0; round < std::max(question.timed_rounds, 1) && error == 0; ++round) {
      for (std::size_t i = 0; i < places.size(); ++i) fill(places[i].get(), question.buffers[i]);
      if (shim_ != nullptr) shim_->take_work(&invoked.work, &invoked.span);
      if (question.timed_rounds == 0) {
        error = (question.replays ? device_.replay : device_.call)(slots.data());
        continue;
      }
      const CallAndCopy times = time_beside_copy(
          gpu_, stream_, [&] { error = device_.enqueue(slots.data()); },
          std::span(scratch.get(), 2 * question.copied_bytes));
      invoked.seconds.push_back(times.call_seconds);
      invoked.copy_seconds.push_back(times.copy_seconds);
    }
    if (error != 0) invoked.error = device_.describe(error);
    if (const char* refusal = device_.refusal()) invoked.refusal = refusal;
    if (const int first = device_.take_error()) invoked.cuda_error = device_.describe(first);
    if (shim_ != nullptr) {
      invoked.fault = take_fault(*shim_);
      shim_->take_work(&invoked.work, &invoked.span);
      shim_->forget();
    }
    for (std::size_t i = 0; i < places.size() && question.wants_images && error == 0 && !invoked.fault; ++i) {
      Buffer& buffer = question.buffers[i];
      move(buffer.image.data(), places[i].get(), buffer);
      invoked.images.push_back(std::move(buffer.image));
    }
    return invoked;
  }

 private:
  void require(int error, const std::string& what, Failure cause = Failure::worker_failed) const {
    if (error != 0) throw DeviceFault(cause, fmt::format("cannot {}: {}", what, device_.describe(error)));
  }

  [[nodiscard]] std::shared_ptr<std::byte> allocate(std::size_t bytes) const {
    void* memory = nullptr;
    require(device_.allocate(&memory, bytes), "allocate an array", Failure::machine);
    return {static_cast<std::byte*>(memory), device_.release};
  }

  void move(std::byte* to, const std::byte* from, const Buffer& buffer) const {
    if (buffer.on_device) return require(device_.copy(to, from, buffer.image.size()), "copy an array");
    std::memcpy(to, from, buffer.image.size());
  }

  void fill(std::byte* place, const Buffer& buffer) const {
    // The shim then takes the guard bands for out of bounds.
    if (shim_ != nullptr && buffer.on_device)
      shim_->track(place + buffer.lead, buffer.bytes, buffer.is_initialised ? 1 : 0);
    if (buffer.is_initialised) move(place, buffer.image.data(), buffer);
  }

  int gpu_;
  const perceptile_candidate_table& device_;
  const perceptile_shim_control* shim_;
  void* stream_ = nullptr;
};

}  // namespace

Invoked invoke(Invoke& question, int gpu) try {
  static Invoker invoker(question.shared_object, gpu);
  Invoked invoked = question.operands.empty() ? Invoked{} : invoker.run(question);
  invoked.kinds = invoker.kinds();
  return invoked;
} catch (const UndefinedSymbol& missing) {
  if (gpu >= 0 || !missing.symbol.starts_with("cuda")) throw;
  throw DeviceFault(Failure::missing_from_shim, "the host shim lacks " + missing.symbol);
}

Rehearse::Answer rehearse(const Rehearse& question) {
  silence_output();
  return Invoker(question.shared_object, -1).rehearse(question);
}

}  // namespace perceptile::testbed::function
