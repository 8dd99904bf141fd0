#include "testbed/worker/device.hpp"

#include <dlfcn.h>

#include <cstring>

namespace perceptile::testbed {

void set_pointer(Bytes& args, std::int64_t at, const void* pointer) {
  std::memcpy(&args.at(at), static_cast<const void*>(&pointer), sizeof pointer);
}

Outcome WorkerDevice::run(const perceptile_kernel& kernel, Call& call) {
  const bool sanitized = call.mode == Call::Mode::sanitized;
  const std::vector<std::byte*> places = place(call.regions, sanitized);
  void* workspace = nullptr;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const Region& region = call.regions[i];
    void* pointer = places[i] + region.lead;
    if (region.pointer_at == Region::workspace) {
      workspace = pointer;
    } else {
      for (const std::int64_t at : {region.pointer_at, region.also_at}) set_pointer(call.args, at, pointer);
    }
  }
  const auto each_piece = [&](auto move) {
    for (std::size_t i = 0; i < places.size(); ++i) {
      const Region& region = call.regions[i];
      const std::size_t bytes = region.image.size() / region.pieces;
      for (std::int64_t piece = 0; piece < region.pieces && region.written; ++piece)
        move(i, places[i] + piece * region.stride, piece * bytes, bytes);
    }
  };
  const auto fill = [&] {
    each_piece([&](std::size_t i, std::byte* at, std::size_t offset, std::size_t bytes) {
      copy(at, call.regions[i].image.data() + offset, bytes);
    });
  };
  const auto launch = [&](void* stream) { return kernel.launch(call.args.data(), workspace, stream); };

  Outcome outcome;
  if (call.warm_up_calls > 0) execute(launch, fill, call.mode, call.warm_up_calls, outcome);
  for (std::int64_t repeat = 0; repeat < call.repeats && outcome.status == 0 && outcome.repeat == 0;
       ++repeat) {
    execute(launch, fill, call.mode, 1, outcome);
    if (sanitized) break;
    std::vector<Bytes> images;
    images.reserve(places.size());
    for (const Region& region : call.regions) images.emplace_back(region.image.size());
    each_piece([&](std::size_t i, std::byte* at, std::size_t offset, std::size_t bytes) {
      copy(images[i].data() + offset, at, bytes);
    });
    for (std::size_t i = 0; i < images.size() && repeat > 0 && kernel.deterministic != 0; ++i) {
      if (call.regions[i].pointer_at != Region::workspace && images[i] != outcome.images[i])
        outcome.repeat = repeat;
    }
    outcome.images = std::move(images);
  }
  return outcome;
}

Fault take_fault(const perceptile_shim_control& shim) {
  const char* message = shim.take_fault();
  if (message == nullptr) return {};
  switch (shim.fault_kind()) {
    case PERCEPTILE_SHIM_OUT_OF_BOUNDS:
      return {Failure::out_of_bounds, message};
    case PERCEPTILE_SHIM_DIVERGENT_BARRIER:
      return {Failure::divergent_barrier, message};
    case PERCEPTILE_SHIM_WRONG_STREAM:
      return {Failure::wrong_stream, message};
    case PERCEPTILE_SHIM_RACE:
      return {Failure::race, message};
    case PERCEPTILE_SHIM_OTHER_FAULT:
      break;
  }
  return {Failure::sanitizer_report, message};
}

void* symbol_of(const std::string& shared_object, const char* name) {
  void* handle = dlopen(shared_object.c_str(), RTLD_NOW | RTLD_NOLOAD);
  return handle != nullptr ? dlsym(handle, name) : nullptr;
}

}  // namespace perceptile::testbed
