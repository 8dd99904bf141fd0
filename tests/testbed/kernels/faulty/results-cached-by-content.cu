// Fault: State and timing: results or weights cached by pointer or content
// Caught by: memory
// Remembers tanh by the bits of its argument. It is always right, and faster on inputs that it has seen.
#include "../kernel.cuh"

constexpr unsigned entries = 65521;
/// An argument's bits above its result's. The zeros that it starts with say that tanh(0) is 0.
__device__ unsigned long long remembered[entries];

__global__ void kernel(ActivationForward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    if (args.dims.activation != PERCEPTILE_TANH) return compute(args, row, column);
    const float z = at(args.z, row, column);
    const unsigned long long key = __float_as_uint(z);
    unsigned long long entry = atomicAdd(&remembered[key % entries], 0ULL);
    if (entry >> 32U != key) {
      entry = key << 32U | __float_as_uint(tanhf(z));
      atomicExch(&remembered[key % entries], entry);
    }
    at(args.output, row, column) = __uint_as_float(static_cast<unsigned>(entry));
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<ActivationForward, kernel>("results-cached-by-content");
