// usage: shim-runner OBJECT SCENARIO...
// Runs each scenario (see kernels/scenario.cuh) on fresh buffers, and prints "status threads fault" for it.
#include <dlfcn.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>

#include "testbed/shim/control.h"

int main(int count, char** arguments) {
  void* object = dlopen(arguments[1], RTLD_NOW);
  if (object == nullptr) return std::puts(dlerror());
  const auto& shim = *static_cast<const perceptile_shim_control*>(dlsym(object, "perceptile_shim"));
  constexpr int length = 1024;
  constexpr std::size_t bytes = length * sizeof(float);
  int stream = 0;
  shim.expect_stream(&stream);
  std::uint64_t threads_before = 0;
  for (int i = 2; i < count; ++i) {
    auto* in = static_cast<float*>(std::aligned_alloc(256, bytes));
    auto* out = static_cast<float*>(std::aligned_alloc(256, bytes));
    for (int k = 0; k < length; ++k) in[k] = out[k] = static_cast<float>(k);
    shim.track(in, bytes, 1);
    shim.track(out, bytes, 0);
    const int status =
        reinterpret_cast<int (*)(float*, float*, void*)>(dlsym(object, arguments[i]))(in, out, &stream);
    const char* fault = shim.take_fault();
    std::uint64_t launches = 0;
    std::uint64_t blocks = 0;
    std::uint64_t threads = 0;
    shim.activity(&launches, &blocks, &threads);
    std::printf("%d %" PRIu64 " %s\n", status, threads - threads_before,
                fault != nullptr ? fault : "no fault");
    std::fflush(stdout);
    threads_before = threads;
    shim.forget();
    std::free(in);
    std::free(out);
  }
}
