// The ways to launch a kernel.
#pragma once

#include <type_traits>
#include <utility>

#include "engine.h"

namespace perceptile::shim {

/// The same variable, by an address that the compiler does not know.
template <typename T>
T& unseen(T& variable) {
  T* volatile address = &variable;
  return *address;
}

/// A probe, which `rewrite` puts in a plain build. Its flag is in the shared object only if the entry point
/// can reach it. A local `Instance` gives each instantiation of a template a flag of its own.
template <int Probe, typename Instance>
inline volatile bool reached = false;

template <int Probe, typename Instance = void>
[[gnu::always_inline]] constexpr bool reach() {
  if (!__builtin_is_constant_evaluated()) reached<Probe, Instance> = true;
  return false;
}

/// Arguments are evaluated once, and each thread gets a copy.
template <typename Call, typename... Arguments>
cudaError_t start(const Configuration& configuration, const void* kernel, Call call, Arguments... arguments) {
  const auto closure = [=] { call(arguments...); };
  const auto run = [](const void* data) { (*static_cast<decltype(&closure)>(data))(); };
  return launch_kernel(configuration, kernel, {run, &closure, sizeof closure});
}

/// A launch that leaves template arguments or overloads for its arguments to settle.
template <typename Call>
struct Deduced {
  Configuration configuration;
  Call call;

  template <typename... Arguments>
  void operator()(Arguments... arguments) const {
    start(configuration, nullptr, call, arguments...);
  }
};

/// A launch of one known function, whose arguments may be NULL or lists in braces.
template <typename Call, typename... Parameters>
struct Known {
  Configuration configuration;
  Call call;
  void (*kernel)(Parameters...);

  void operator()(Parameters... arguments) const {
    start(configuration, (const void*)kernel, kernel, arguments...);
  }

  /// For default arguments, of the function or of its template.
  template <typename... Arguments>
    requires(!std::is_invocable_v<void (*)(Parameters...), Arguments&...> &&
             std::is_invocable_v<Call, Arguments&...>)
  void operator()(Arguments... arguments) const {
    start(configuration, nullptr, call, arguments...);
  }
};

struct Pick {
  template <typename... Parameters>
  auto operator()(void (*kernel)(Parameters...)) const -> void (*)(Parameters...) {
    return kernel;
  }
};

/// `kernel<<<...>>>` becomes this. `name(Pick{})` is valid if `kernel` names a single function.
template <typename Name, typename Call>
auto chevrons(Name name, Call call, dim3 grid, dim3 block, size_t shared_bytes = 0,
              cudaStream_t stream = nullptr) {
  static const char site = 0;  // one for each type of `call`
  const Configuration configuration{grid, block, shared_bytes, stream, (std::uintptr_t)&site};
  if constexpr (std::is_invocable_v<Name, Pick>) {
    return [&]<typename... Parameters>(void (*kernel)(Parameters...)) {
      return Known<Call, Parameters...>{configuration, call, kernel};
    }(name(Pick{}));
  } else {
    return Deduced<Call>{configuration, call};
  }
}

/// `(void*)kernel` becomes `Enrol{}->*kernel`, an operator that binds almost as tightly as the cast.
struct Enrol {
  void* operator->*(const void* kernel) const { return const_cast<void*>(kernel); }

  template <typename... Parameters>
  void* operator->*(void (*kernel)(Parameters...)) const {
    enrol((const void*)kernel, [](const Configuration& configuration, const void* address, void** arguments) {
      return [&]<size_t... I>(std::index_sequence<I...>) {
        return start(configuration, address, (void (*)(Parameters...))address, *(Parameters*)arguments[I]...);
      }(std::index_sequence_for<Parameters...>{});
    });
    return (void*)kernel;
  }
};

}  // namespace perceptile::shim

template <typename... Parameters>
cudaError_t cudaLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes = 0, cudaStream_t stream = nullptr) {
  return cudaLaunchKernel(perceptile::shim::Enrol{}->*kernel, grid, block, arguments, shared_bytes, stream);
}

template <typename... Parameters, typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments&&... arguments) {
  return perceptile::shim::start<decltype(kernel), Parameters...>(
      {config->gridDim, config->blockDim, config->dynamicSmemBytes, config->stream}, (const void*)kernel,
      kernel, arguments...);
}

template <typename Kernel>
cudaError_t cudaFuncSetAttribute(Kernel* kernel, cudaFuncAttribute attribute, int value) {
  return cudaFuncSetAttribute((const void*)kernel, attribute, value);
}

template <typename Kernel>
cudaError_t cudaFuncSetCacheConfig(Kernel* kernel, cudaFuncCache preference) {
  return cudaFuncSetCacheConfig((const void*)kernel, preference);
}

template <typename Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, Kernel* kernel) {
  return cudaFuncGetAttributes(attributes, (const void*)kernel);
}

template <typename Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel* kernel, int threads,
                                                          size_t shared_bytes) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, (const void*)kernel, threads, shared_bytes);
}

/// A kernel's launch bounds are unknown until it runs, so this suggests a size that few of them forbid.
template <typename Kernel>
cudaError_t cudaOccupancyMaxPotentialBlockSize(int* grid, int* threads, Kernel* kernel,
                                               size_t shared_bytes = 0, int most_threads = 0) {
  *threads = most_threads > 0 && most_threads < 128 ? most_threads : 128;
  int multiprocessors = 0;
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
  const cudaError_t error =
      cudaOccupancyMaxActiveBlocksPerMultiprocessor(grid, kernel, *threads, shared_bytes);
  *grid *= multiprocessors;
  return error;
}
