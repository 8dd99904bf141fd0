// Follows a translation, and is compiled with it at run time: by nvcc, or by g++ for the host shim. It takes
// PERCEPTILE_ENTRY, the function to call, and PERCEPTILE_RESULT, the slot for that one's value, or -1.
// PERCEPTILE_KINDS, if it is defined, lists the `kind_of` that each parameter must have.
#include <type_traits>
#include <utility>

#include "harness/interface.h"

namespace perceptile_harness {

static cudaStream_t harness_stream;

template <typename Value>
Value from_slot(const perceptile_slot& slot) {
  if constexpr (std::is_reference_v<Value>) {
    return *(std::remove_reference_t<Value>*)slot.pointer;
  } else if constexpr (std::is_pointer_v<Value>) {
    return (Value)slot.pointer;
  } else if constexpr (std::is_floating_point_v<Value>) {
    return (Value)slot.real;
  } else {
    return (Value)slot.whole;
  }
}

template <typename Value>
constexpr int kind_of = std::is_pointer_v<Value> || std::is_reference_v<Value> ? 0
                        : std::is_floating_point_v<Value>                      ? -(int)sizeof(Value)
                                                                               : (int)sizeof(Value);

template <typename Result, typename... Values, size_t... Place>
int unpack(Result (*entry)(Values...), const perceptile_slot* slots, std::index_sequence<Place...>) {
#ifdef PERCEPTILE_KINDS
  constexpr int kinds[] = {PERCEPTILE_KINDS 0};
  static_assert(((kind_of<Values> == kinds[Place]) && ...), "the two functions' parameters differ in type");
#endif
  if constexpr (std::is_same_v<Result, cudaError_t>) {
    return entry(from_slot<Values>(slots[Place])...);
  } else if constexpr (PERCEPTILE_RESULT >= 0 && !std::is_void_v<Result>) {
    *(Result*)slots[PERCEPTILE_RESULT].pointer = entry(from_slot<Values>(slots[Place])...);
    return 0;
  } else {
    entry(from_slot<Values>(slots[Place])...);
    return 0;
  }
}

template <typename Result, typename... Values>
int enter(Result (*entry)(Values...), const perceptile_slot* slots) {
  return unpack(entry, slots, std::index_sequence_for<Values...>{});
}

static int start(int gpu, void** stream) {
  int error = cudaSetDevice(gpu < 0 ? 0 : gpu);
  if (error == 0) error = cudaStreamCreate(&harness_stream);
  *stream = harness_stream;
  return error;
}

static int allocate(void** memory, unsigned long bytes) { return cudaMalloc(memory, bytes); }
static int release(void* memory) { return cudaFree(memory); }
static const char* describe(int error) { return cudaGetErrorName((cudaError_t)error); }

static int copy(void* to, const void* from, unsigned long bytes) {
  const int error = cudaMemcpy(to, from, bytes, cudaMemcpyDefault);
  return error != 0 ? error : (int)cudaDeviceSynchronize();
}

// A launch that failed and was ignored shows in the results, if it had anything to do.
static int call(const perceptile_slot* slots) {
  const int error = enter(&PERCEPTILE_ENTRY, slots);
  const int later = cudaDeviceSynchronize();
  cudaGetLastError();
  return error != 0 ? error : later;
}

static int enqueue(const perceptile_slot* slots) { return enter(&PERCEPTILE_ENTRY, slots); }

}  // namespace perceptile_harness

extern "C" const perceptile_candidate_table* perceptile_candidate() {
  namespace harness = perceptile_harness;
  static const perceptile_candidate_table table = {harness::start, harness::allocate, harness::release, harness::copy,
                                                   harness::call,  harness::enqueue,  harness::describe};
  return &table;
}
