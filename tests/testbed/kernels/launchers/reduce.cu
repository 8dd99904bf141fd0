// A reference that returns its result, and a launcher with a vector path and a capped grid.
#include <algorithm>
#include <cstdint>

constexpr int threads = 128;  // tune: 64 128

long long sum_reference(const int* values, int n) {
  long long sum = 0;
  for (int i = 0; i < n; ++i) sum += values[i];
  return sum;
}

template <bool IsAligned>
__global__ void add_up(unsigned long long* total, const int* values, int n) {
  const int first = static_cast<int>(blockIdx.x * threads + threadIdx.x);
  const int stride = static_cast<int>(gridDim.x * threads);
  long long own = 0;
  for (int i = first; IsAligned && i < n / 4; i += stride) {
    const int4 four = reinterpret_cast<const int4*>(values)[i];
    own += four.x + 0LL + four.y + four.z + four.w;
  }
  for (int i = first + (IsAligned ? n / 4 * 4 : 0); i < n; i += stride) own += values[i];
  atomicAdd(total, static_cast<unsigned long long>(static_cast<long long>(own)));
}

void sum(long long* total, const int* values, int n) {
  cudaMemset(total, 0, sizeof *total);
  auto* bits = reinterpret_cast<unsigned long long*>(total);
  const int blocks = std::min(n / threads + 1, 40);
  if (reinterpret_cast<std::uintptr_t>(values) % 16 == 0) {
    add_up<true><<<blocks, threads>>>(bits, values, n);
  } else {
    add_up<false><<<blocks, threads>>>(bits, values, n);
  }
}
