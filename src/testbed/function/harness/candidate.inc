// Follows a translation, and is compiled with it at run time: by nvcc, or by g++ for the host shim. It takes
// PERCEPTILE_ENTRY, the function to call, and PERCEPTILE_RESULT, the slot for that one's value, or -1.
// PERCEPTILE_KINDS, if it is defined, lists the `kind_of` that each parameter must have.
// With PERCEPTILE_MAY_REFUSE, the linker must wrap exit, cudaGetLastError and for a GPU __assert_fail.
#pragma GCC system_header
#include <setjmp.h>
#include <stdio.h>

#include <exception>
#include <type_traits>
#include <utility>

#include "harness/interface.h"

#ifdef PERCEPTILE_HOST_SHIM
namespace perceptile::shim {
template <int FractionBits>
struct Narrow;
}
#define PERCEPTILE_FP16 perceptile::shim::Narrow<10>
#define PERCEPTILE_BF16 perceptile::shim::Narrow<7>
#else
#define PERCEPTILE_FP16 struct __half
#define PERCEPTILE_BF16 struct __nv_bfloat16
PERCEPTILE_FP16;
PERCEPTILE_BF16;
#endif

namespace perceptile_harness {

static cudaStream_t harness_stream;
static int harness_error;
static char harness_refusal[256];
static jmp_buf harness_exit;

template <typename Value, typename = void>
constexpr bool is_vector = false;
template <typename Value>
constexpr bool is_vector<Value, std::void_t<decltype(Value::y)>> = true;

template <typename Qualified>
constexpr int describe_kind() {
  using Value = std::remove_cv_t<Qualified>;
  if constexpr (std::is_same_v<Value, cudaStream_t>) {
    return PERCEPTILE_KIND_STREAM;
  } else if constexpr (std::is_pointer_v<Value> || std::is_reference_v<Value>) {
    using Element = std::remove_all_extents_t<std::remove_pointer_t<std::remove_reference_t<Value>>>;
    if constexpr (std::is_pointer_v<Element>) return PERCEPTILE_KIND_POINTER + PERCEPTILE_KIND_OTHER;
    else if constexpr (is_vector<Element>) return PERCEPTILE_KIND_POINTER + describe_kind<decltype(Element::y)>();
    else return PERCEPTILE_KIND_POINTER + describe_kind<Element>();
  } else if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
    constexpr int first = sizeof(Value) == 1 ? 1 : sizeof(Value) == 2 ? 3 : sizeof(Value) == 4 ? 5 : 7;
    return std::is_same_v<Value, bool> ? 0 : first + std::is_unsigned_v<Value>;
  } else {
    return std::is_same_v<Value, float> ? 9
           : std::is_same_v<Value, double> ? 10
           : std::is_same_v<Value, PERCEPTILE_FP16> ? 11
           : std::is_same_v<Value, PERCEPTILE_BF16> ? 12
           : std::is_void_v<Value> ? PERCEPTILE_KIND_VOID : PERCEPTILE_KIND_OTHER;
  }
}

template <typename Result, typename... Values>
void describe_entry(Result (*)(Values...), perceptile_candidate_table& table) {
  static const int kinds[] = {describe_kind<Values>()..., describe_kind<Result>()};
  table.count = sizeof...(Values) + 1;
  table.kinds = kinds;
}

template <typename Value>
Value from_slot(const perceptile_slot& slot) {
  if constexpr (std::is_reference_v<Value>) {
    return *(std::remove_reference_t<Value>*)slot.pointer;
  } else if constexpr (std::is_pointer_v<Value>) {
    return (Value)slot.pointer;
  } else if constexpr (std::is_floating_point_v<Value>) {
    return (Value)slot.real;
  } else if constexpr (!std::is_class_v<Value>) {
    return (Value)slot.whole;
  } else if constexpr (describe_kind<Value>() != PERCEPTILE_KIND_OTHER) {
    return Value((float)slot.real);
  } else {
    return Value{};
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

#ifdef PERCEPTILE_MAY_REFUSE
[[noreturn]] static void refuse(const char* format, const char* detail) {
  snprintf(harness_refusal, sizeof harness_refusal, format, detail);
  longjmp(harness_exit, 1);
}

extern "C" {
void perceptile_failed_assert(const char* condition) { refuse("it asserts %s", condition); }
void __wrap___assert_fail(const char* condition, const char*, unsigned, const char*) { perceptile_failed_assert(condition); }
void __wrap_exit(int) { refuse("it calls %s", "exit"); }
int __real_cudaGetLastError();
int __wrap_cudaGetLastError() {
  const int error = __real_cudaGetLastError();
  if (harness_error == 0) harness_error = error;
  return error;
}
}

static int enqueue(const perceptile_slot* slots) {
  harness_refusal[0] = 0;
  if (setjmp(harness_exit) != 0) return 0;
  try {
    return enter(&PERCEPTILE_ENTRY, slots);
  } catch (const std::exception& error) {
    snprintf(harness_refusal, sizeof harness_refusal, "it throws: %s", error.what());
    return 0;
  }
}
#else
static int enqueue(const perceptile_slot* slots) { return enter(&PERCEPTILE_ENTRY, slots); }
#endif

// A launch that failed and was ignored shows in the results, if it had anything to do.
static int call(const perceptile_slot* slots) {
  const int error = enqueue(slots);
  const int later = cudaDeviceSynchronize();
  return error != 0 ? error : later;
}

static int replay(const perceptile_slot* slots) {
#ifdef PERCEPTILE_HOST_SHIM
  return call(slots);
#else
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t ready = nullptr;
  int error = cudaStreamBeginCapture(harness_stream, cudaStreamCaptureModeRelaxed);
  if (error == 0) error = enqueue(slots);
  const int ended = cudaStreamEndCapture(harness_stream, &graph);
  if (error == 0) error = ended;
  if (error == 0) error = cudaGraphInstantiateWithFlags(&ready, graph, 0);
  if (error == 0) error = cudaGraphLaunch(ready, harness_stream);
  return error != 0 ? error : (int)cudaDeviceSynchronize();
#endif
}

static int take_error() {
  const int pending = cudaGetLastError();
  const int seen = std::exchange(harness_error, 0);
  return seen != 0 ? seen : pending;
}

static const char* refusal() { return harness_refusal[0] != 0 ? harness_refusal : nullptr; }

}  // namespace perceptile_harness

extern "C" const perceptile_candidate_table* perceptile_candidate() {
  namespace harness = perceptile_harness;
  static perceptile_candidate_table table = {harness::start,   harness::allocate, harness::release, harness::copy,
                                             harness::call,    harness::enqueue,  harness::describe, harness::replay,
                                             harness::take_error, harness::refusal};
  harness::describe_entry(&PERCEPTILE_ENTRY, table);
  return &table;
}
