#include "translate/compiler/support.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <span>
#include <string_view>

namespace perceptile::translate::compiler {
namespace {

struct Snippet {
  std::string_view name;
  std::string_view text;
};

// Each snippet may use those above it.
constexpr auto device_snippets = std::to_array<Snippet>({
    {"most_blocks", "constexpr int most_blocks = 1 << 20;\n"},
    {"threads_per_block", R"(// A power of two.
constexpr int threads_per_block = 256;  // tune: 32 64 128 256 512
)"},
    {"elements_per_thread", R"(// Their loads are in flight together.
constexpr int elements_per_thread = 4;  // tune: 1 2 4 8
)"},
    {"inner_unrolling", R"(// Of a short loop within a thread.
[[maybe_unused]] constexpr int inner_unrolling = 8;  // tune: 4 8 16 32 64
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
    {"claim_table", R"(
// A hash table of the latest item that writes each address. `slots` of it are in use, at most half of them full.
struct Claim {
  unsigned long long address;
  int item;
};
__device__ Claim claim_table[2 * most_claims];

__global__ void clear_claim_table(int64_t slots) {
  for (int64_t slot = grid_thread(); slot < slots; slot += grid_threads()) claim_table[slot] = {};
}

__device__ Claim& claim_on(const void* address, int64_t slots) {
  const auto key = reinterpret_cast<unsigned long long>(address);
  for (int64_t slot = (key * 0x9E3779B97F4A7C15 >> 32) % slots;; slot = (slot + 1) % slots) {
    const unsigned long long seen = atomicCAS(&claim_table[slot].address, 0ull, key);
    if (seen == 0 || seen == key) return claim_table[slot];
  }
}
)"},
    {"claim", R"(
// Enters an item in the claim_table.
__device__ void claim(const void* address, int64_t item, int64_t slots) {
  atomicMax(&claim_on(address, slots).item, int(item));
}
)"},
    {"holds_claim", R"(
__device__ bool holds_claim(const void* address, int64_t item, int64_t slots) {
  return claim_on(address, slots).item == item;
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
void clear_claims(int64_t slots, cudaStream_t stream) {
  clear_claim_table<<<blocks_for(slots, 1, most_blocks), threads_per_block, 0, stream>>>(slots);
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

bool has_word(const std::string& text, std::string_view word) {
  const auto is_letter = [&](std::size_t at) {
    return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
  };
  for (std::size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
    if (!is_letter(at - 1) && !is_letter(at + word.size())) return true;
  }
  return false;
}

std::string snippets_for(std::span<const Snippet> snippets, const std::string& user) {
  std::string text;
  for (auto snippet = snippets.rbegin(); snippet != snippets.rend(); ++snippet) {
    if (has_word(user, snippet->name) || has_word(text, snippet->name)) text.insert(0, snippet->text);
  }
  return text;
}

bool is_support_name(std::string_view name) {
  if (name == "Claim" || name == "claim_on" || name == "clear_claim_table") return true;
  return std::ranges::count(device_snippets, name, &Snippet::name) +
             std::ranges::count(host_snippets, name, &Snippet::name) >
         0;
}

constexpr std::string_view math_names =
    " acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp10 exp2 expm1 fabs "
    "fdim floor"
    " fma fmax fmin fmod hypot ilogb ldexp lgamma llrint llround log log10 log1p log2 logb lrint lround "
    "nearbyint"
    " nextafter pow remainder rint round scalbn sin sinh sqrt tan tanh tgamma trunc ";

constexpr std::string_view taken_names =
    " and bitand bitor catch class compl concept constexpr decltype delete explicit export friend mutable "
    "namespace new"
    " noexcept not nullptr operator or private protected public requires template this throw try typeid "
    "typename using"
    " virtual xor blockDim blockIdx gridDim threadIdx warpSize dim3 stream size_t int64_t abs llabs isnan "
    "isinf isfinite"
    " signbit ";

constexpr std::string_view library_names =
    " min max umin umax norm rnorm rsqrt rsqrtf rcbrt sinpi cospi erfinv normcdf saturate lerp index gamma "
    "any all ballot"
    " half j0 j1 jn y0 y1 yn div time clock select read write random std ";

constexpr std::string_view vector_stems =
    " char uchar short ushort int uint long ulong longlong ulonglong float double ";

bool is_listed(std::string_view list, const std::string& name) {
  return list.find(" " + name + " ") != std::string_view::npos;
}

}  // namespace

std::string device_support(const std::string& kernels, const std::string& launcher) {
  return snippets_for(device_snippets, kernels + launcher);
}

std::string host_support(const std::string& launcher) { return snippets_for(host_snippets, launcher); }

std::string math_stem(const std::string& name) {
  if (is_listed(math_names, name)) return name;
  const std::string stem = name.substr(0, name.size() - 1);
  return name.ends_with('f') && is_listed(math_names, stem) ? stem : "";
}

std::string unreserved(const std::string& name) {
  const bool is_vector = !name.empty() && std::isdigit(static_cast<unsigned char>(name.back())) != 0 &&
                         is_listed(vector_stems, name.substr(0, name.size() - 1));
  return is_vector || is_listed(taken_names, name) || !math_stem(name).empty() || is_support_name(name)
             ? name + "_"
             : name;
}

std::string unreserved_globally(const std::string& name) {
  return is_listed(library_names, name) ? name + "_" : unreserved(name);
}

}  // namespace perceptile::translate::compiler
