#include <array>

#include "translate/compiler/snippets.hpp"

namespace perceptile::translate::compiler {
namespace {

constexpr auto device_snippets = std::to_array<Snippet>({
    {"most_blocks", "constexpr int most_blocks = 1 << 20;\n"},
    {"threads_per_block", R"(// A power of two.
constexpr int threads_per_block = 256;  // tune: 32 64 128 256 512
)"},
    {"elements_per_thread", R"(// Their loads are in flight together.
constexpr int elements_per_thread = 4;  // tune: 1 2 4 8
)"},
    {"inner_unrolling", R"(// Of a short loop within a thread.
[[maybe_unused]] constexpr int inner_unrolling = 4;  // tune: 2 4 8 16 32
)"},
    {"resident_blocks", R"(// For a reduction, or a count that only the device knows.
constexpr int resident_blocks = 1024;  // tune: 256 512 1024 2048 4096
)"},
    {"most_claims", "constexpr int64_t most_claims = 1 << 17;  // in one round\n"},
    {"smaller", R"(
template <typename T>
__host__ __device__ T smaller(T a, T b) { return b < a ? b : a; }
)"},
    {"larger", R"(
template <typename T>
__host__ __device__ T larger(T a, T b) { return a < b ? b : a; }
)"},
    {"safe_quotient", R"(
// The source may never get as far as this division, so it must not trap.
template <typename T>
__host__ __device__ T safe_quotient(T a, T b) { return b == 0 ? 0 : a / b; }
)"},
    {"safe_remainder", R"(
template <typename T>
__host__ __device__ T safe_remainder(T a, T b) { return b == 0 ? 0 : a % b; }
)"},
    {"same_bits", R"(
template <typename To, typename From>
__host__ __device__ To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}
)"},
    {"set_bits", R"(
template <typename T>
__host__ __device__ int set_bits(T bits) {
#ifdef __CUDA_ARCH__
  return sizeof bits == 8 ? __popcll(bits) : __popc(unsigned(bits));
#else
  return __builtin_popcountll(bits);
#endif
}
)"},
    {"trailing_zeros", R"(
template <typename T>
__host__ __device__ int trailing_zeros(T bits) { return set_bits(T(~bits & (bits - 1))); }
)"},
    {"leading_zeros", R"(
template <typename T>
__host__ __device__ int leading_zeros(T bits) {
  for (unsigned shift = 1; shift < 8 * sizeof bits; shift *= 2) bits |= bits >> shift;
  return set_bits(T(~bits));
}
)"},
    {"grid_thread", R"(
__device__ int64_t grid_thread() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
)"},
    {"grid_threads", "__device__ int64_t grid_threads() { return int64_t{gridDim.x} * blockDim.x; }\n"},
    {"for_each_item", R"(
// Calls `body` for each item below `count`. A whole tile is unrolled, with no tests and in 32 bits, so that a
// thread's loads are in flight together.
template <typename Body>
__device__ __forceinline__ void for_each_item(int64_t count, Body body) {
  constexpr int64_t tile = threads_per_block * elements_per_thread;
  for (int64_t first = blockIdx.x * tile; first < count; first += gridDim.x * tile) {
    if (first + tile <= count && first + tile <= INT_MAX) {
      const int own = int(first) + int(threadIdx.x);
#pragma unroll
      for (int k = 0; k < elements_per_thread; ++k) body(own + k * threads_per_block);
    } else {
      for (int64_t item = first + threadIdx.x; item < count && item < first + tile; item += threads_per_block)
        body(item);
    }
  }
}
)"},
    {"Sum", R"(
struct Sum {
  template <typename T>
  __device__ T operator()(T a, T b) const { return a + b; }
};
)"},
    {"Product", R"(
struct Product {
  template <typename T>
  __device__ T operator()(T a, T b) const { return a * b; }
};
)"},
    {"Least", R"(
struct Least {
  template <typename T>
  __device__ T operator()(T a, T b) const { return b < a ? b : a; }
};
)"},
    {"Greatest", R"(
struct Greatest {
  template <typename T>
  __device__ T operator()(T a, T b) const { return a < b ? b : a; }
};
)"},
    {"BitOr", R"(
struct BitOr {
  template <typename T>
  __device__ T operator()(T a, T b) const { return a | b; }
};
)"},
    {"BitAnd", R"(
struct BitAnd {
  template <typename T>
  __device__ T operator()(T a, T b) const { return a & b; }
};
)"},
    {"BitXor", R"(
struct BitXor {
  template <typename T>
  __device__ T operator()(T a, T b) const { return a ^ b; }
};
)"},
    {"atomic_combine", R"(
// *address = combine(*address, value), as one step.
template <typename T, typename Combine>
__device__ void atomic_combine(T* address, T value, Combine combine) {
  using Word = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;
  for (Word seen = 0;;) {
    T old;
    memcpy(&old, &seen, sizeof old);
    const T combined = combine(old, value);
    Word wanted;
    memcpy(&wanted, &combined, sizeof wanted);
    const Word found = atomicCAS(reinterpret_cast<Word*>(address), seen, wanted);
    if (found == seen) return;
    seen = found;
  }
}
)"},
    {"reduce_into", R"(
// Combines the values of all of a block's threads, and the result with *address.
template <typename T, typename Combine>
__device__ void reduce_into(T* address, T value, T identity, Combine combine) {
  __shared__ T values[threads_per_block];
  values[threadIdx.x] = value;
  for (unsigned half = threads_per_block / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) values[threadIdx.x] = combine(values[threadIdx.x], values[threadIdx.x + half]);
  }
  if (threadIdx.x == 0 && values[0] != identity) atomic_combine(address, values[0], combine);
  __syncthreads();
}
)"},
    {"add_into", R"(
// Adds the values of all of a block's threads to *address.
template <typename T>
__device__ void add_into(T* address, T value) {
  __shared__ T values[threads_per_block];
  values[threadIdx.x] = value;
  for (unsigned half = threads_per_block / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) values[threadIdx.x] += values[threadIdx.x + half];
  }
  if (threadIdx.x == 0 && values[0] != 0) atomicAdd(address, values[0]);
  __syncthreads();
}
)"},
    {"ByteExtent", R"(
struct ByteExtent {
  intptr_t begin, end;
};
)"},
    {"are_apart", R"(
__host__ __device__ bool are_apart(ByteExtent a, ByteExtent b) { return a.end <= b.begin || b.end <= a.begin; }
)"},
    {"no_extent", R"(
__device__ ByteExtent no_extent() { return {INTPTR_MAX, INTPTR_MIN}; }
)"},
    {"extended", R"(
template <typename T>
__device__ ByteExtent extended(ByteExtent extent, const T* element) {
  const auto begin = reinterpret_cast<intptr_t>(element);
  return {smaller(extent.begin, begin), larger(extent.end, begin + intptr_t{sizeof(T)})};
}
)"},
    {"extend_into", R"(
__device__ void extend_into(ByteExtent* whole, ByteExtent part) {
  reduce_into(&whole->begin, part.begin, no_extent().begin, Least{});
  reduce_into(&whole->end, part.end, no_extent().end, Greatest{});
}
)"},
    {"ClaimTable", R"(
// A hash table of the latest item that writes each address. `slots` of it are in use, at most half of them full.
struct ClaimTable {
  struct Claim {
    unsigned long long address;
    int item;
  } claims[2 * most_claims];
  int collides;

  // An address that is not there gets a free slot, which it takes if `enters`.
  __device__ Claim& on(const void* address, int64_t slots, bool enters) {
    const auto key = reinterpret_cast<unsigned long long>(address);
    for (int64_t slot = (key * 0x9E3779B97F4A7C15 >> 32) % slots;; slot = (slot + 1) % slots) {
      const unsigned long long seen = enters ? atomicCAS(&claims[slot].address, 0ull, key) : claims[slot].address;
      if (seen == 0 || seen == key) return claims[slot];
    }
  }
};
)"},
    {"clear_claim_table", R"(
__global__ void clear_claim_table(ClaimTable* table, int64_t slots) {
  for (int64_t slot = grid_thread(); slot < slots; slot += grid_threads()) table->claims[slot] = {};
  if (grid_thread() == 0) table->collides = 0;
}
)"},
    {"claim", R"(
__device__ void claim(ClaimTable* table, const void* address, int64_t item, int64_t slots) {
  atomicMax(&table->on(address, slots, true).item, int(item));
}
)"},
    {"holds_claim", R"(
__device__ bool holds_claim(ClaimTable* table, const void* address, int64_t item, int64_t slots) {
  return table->on(address, slots, false).item == item;
}
)"},
    {"test_claim", R"(
__device__ void test_claim(ClaimTable* table, const void* address, int64_t item, int64_t slots) {
  const ClaimTable::Claim& found = table->on(address, slots, false);
  if (found.address != 0 && found.item != item) atomicOr(&table->collides, 1);
}
)"},
});

constexpr auto host_snippets = std::to_array<Snippet>({
    {"blocks_for", R"(
unsigned blocks_for(int64_t items, int per_thread, int most) {
  const int64_t needed = (items - 1) / (threads_per_block * per_thread) + 1;
  return unsigned(needed < most ? needed : most);
}
)"},
    {"clear_claims", R"(
void clear_claims(ClaimTable* table, int64_t slots, cudaStream_t stream) {
  clear_claim_table<<<blocks_for(slots, 1, most_blocks), threads_per_block, 0, stream>>>(table, slots);
}
)"},
    {"StreamHeap", R"(
// Stands for malloc, with memory that lasts until the work that is enqueued in its time is done.
struct StreamHeap {
  cudaStream_t stream;
  cudaError_t error = cudaSuccess;
  void* blocks[16] = {};
  int count = 0;

  template <typename T>
  T* allocate(int64_t length) {
    if (length < 0) return nullptr;
    error = cudaMallocAsync(&blocks[count], (length + 1) * sizeof(T), stream);
    return error == cudaSuccess ? static_cast<T*>(blocks[count++]) : nullptr;
  }
  ~StreamHeap() {
    while (count > 0) cudaFreeAsync(blocks[--count], stream);
  }
};
)"},
    {"read_back", R"(
int read_back(const int* on_device, cudaStream_t stream) {
  int value = 0;
  cudaMemcpyAsync(&value, on_device, sizeof value, cudaMemcpyDeviceToHost, stream);
  cudaStreamSynchronize(stream);
  return value;
}
)"},
    {"extent_of", R"(
// Of elements [first, end).
template <typename T>
ByteExtent extent_of(const T* array, int64_t first, int64_t end) {
  const auto base = reinterpret_cast<uintptr_t>(array);
  return {intptr_t(base + first * sizeof(T)), intptr_t(base + end * sizeof(T))};
}
)"},
});

}  // namespace

Snippets basic_snippets() { return {device_snippets, host_snippets}; }

}  // namespace perceptile::translate::compiler
