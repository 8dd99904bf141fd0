#include <array>

#include "translate/compiler/snippets.hpp"

namespace perceptile::translate::compiler {
namespace {

constexpr auto device_snippets = std::to_array<Snippet>({
    {"scanned_per_thread", R"(
// The consecutive iterations that a thread takes between two scans of its block.
constexpr int scanned_per_thread = 8;  // tune: 2 4 8 16
)"},
    {"Keep", R"(
struct Keep {
  template <typename T>
  __device__ T operator()(T a, T) const { return a; }
};
)"},
    {"Effect", R"(
// What some iterations do to a variable: they set it to `value`, or combine it with that.
template <typename T, typename Combine>
struct Effect {
  T value;
  bool sets;

  __device__ friend T applied_to(Effect effect, T before) {
    return effect.sets ? effect.value : Combine{}(before, effect.value);
  }
  __device__ friend Effect followed_by(Effect first, Effect second) {
    return {applied_to(second, first.value), first.sets || second.sets};
  }
};
)"},
    {"LinearEffect", R"(
// What some iterations do to a variable: it becomes slope * itself + offset, or is set to the offset.
template <typename T>
struct LinearEffect {
  T slope, offset;
  bool sets;

  // The product of many slopes may have overflowed while the variable stayed 0.
  __device__ friend T applied_to(LinearEffect effect, T before) {
    return effect.sets || before == 0 ? effect.offset : effect.slope * before + effect.offset;
  }
  __device__ friend LinearEffect followed_by(LinearEffect first, LinearEffect second) {
    const bool vanishes = first.slope == 0 || second.slope == 0;
    return {vanishes ? T(0) : first.slope * second.slope, applied_to(second, first.offset), first.sets || second.sets};
  }
};
)"},
    {"CompensatedSum", R"(
// A sum, and what rounding has taken from it.
template <typename T>
struct CompensatedSum {
  T sum, lost;

  __device__ friend CompensatedSum followed_by(CompensatedSum a, CompensatedSum b) {
    const T both = a.sum + b.sum, from_b = both - a.sum;
    return {both, a.lost + b.lost + ((a.sum - (both - from_b)) + (b.sum - from_b))};
  }
  __device__ friend T applied_to(CompensatedSum effect, T before) {
    const CompensatedSum all = followed_by(CompensatedSum{before, 0}, effect);
    return all.sum + all.lost;
  }
};
)"},
    {"BothEffects", R"(
template <typename First, typename Second>
struct BothEffects {
  First first;
  Second second;

  __device__ friend BothEffects followed_by(BothEffects a, BothEffects b) {
    return {followed_by(a.first, b.first), followed_by(a.second, b.second)};
  }
};
)"},
    {"BlockEffects", R"(
// The effect of each block's share of a loop.
template <typename E>
struct BlockEffects {
  E of_block[resident_blocks];
  unsigned blocks;
};

template <typename E>
struct BlockScan {
  E before, all;  // the effect of the threads before this one, and that of all of them
};

template <typename E>
__device__ BlockScan<E> scan_block(E own, E none) {
  // As whole words, so that no padding is left unwritten.
  constexpr int length = (sizeof(E) + 3) / 4;
  __shared__ unsigned words[length][threads_per_block];
  const auto of_thread = [&](unsigned thread) {
    unsigned copy[length];
    for (int word = 0; word < length; ++word) copy[word] = words[word][thread];
    E effect;
    memcpy(&effect, copy, sizeof effect);
    return effect;
  };
  for (unsigned gap = 1; gap <= threads_per_block; gap *= 2) {
    unsigned copy[length] = {};
    memcpy(copy, &own, sizeof own);
    __syncthreads();
    for (int word = 0; word < length; ++word) words[word][threadIdx.x] = copy[word];
    __syncthreads();
    if (threadIdx.x >= gap) own = followed_by(of_thread(threadIdx.x - gap), own);
  }
  return {threadIdx.x > 0 ? of_thread(threadIdx.x - 1) : none, of_thread(threads_per_block - 1)};
}

// Goes through the block's share of `count` iterations in order, and returns `so_far` followed by their effect.
// `visit` gets each thread's run of iterations, and the effect of all before them.
template <typename E, typename EffectOf, typename Visit>
__device__ E scan_share(int64_t count, E none, E so_far, EffectOf effect_of, Visit visit) {
  constexpr int64_t tile = threads_per_block * scanned_per_thread;
  const int64_t share = ((count - 1) / tile / gridDim.x + 1) * tile;
  for (int64_t first = blockIdx.x * share; first < smaller(count, (blockIdx.x + 1) * share); first += tile) {
    const int64_t begin = first + threadIdx.x * scanned_per_thread, end = smaller(begin + scanned_per_thread, count);
    E own = none;
    for (int64_t item = begin; item < end; ++item) own = followed_by(own, effect_of(item));
    const BlockScan<E> scan = scan_block(own, none);
    visit(begin, end, followed_by(so_far, scan.before));
    so_far = followed_by(so_far, scan.all);
  }
  return so_far;
}

template <typename E, typename EffectOf>
__device__ void summarise_blocks(int64_t count, E none, EffectOf effect_of, BlockEffects<E>* effects) {
  const E all = scan_share(count, none, none, effect_of, [](int64_t, int64_t, E) {});
  if (threadIdx.x == 0) effects->of_block[blockIdx.x] = all;
  if (threadIdx.x == 0 && blockIdx.x == 0) effects->blocks = gridDim.x;
}
)"},
    {"scan_items", R"(
// Calls run(item, the effect of all the iterations before it) for the block's share.
template <typename E, typename EffectOf, typename Run>
__device__ void scan_items(int64_t count, E none, EffectOf effect_of, Run run, const BlockEffects<E>* effects) {
  const unsigned each = blockIdx.x / threads_per_block + 1;
  E earlier = none;
  for (unsigned block = threadIdx.x * each; block < smaller(blockIdx.x, (threadIdx.x + 1) * each); ++block)
    earlier = followed_by(earlier, effects->of_block[block]);
  scan_share(count, none, scan_block(earlier, none).all, effect_of, [&](int64_t begin, int64_t end, E before) {
    for (int64_t item = begin; item < end; ++item) {
      const E effect = effect_of(item);
      run(item, before);
      before = followed_by(before, effect);
    }
  });
}
)"},
    {"effect_of_all", R"(
template <typename E>
__device__ E effect_of_all(const BlockEffects<E>* effects) {
  E all = effects->of_block[0];
  for (unsigned block = 1; block < effects->blocks; ++block) all = followed_by(all, effects->of_block[block]);
  return all;
}
)"},
});

}  // namespace

Snippets scan_snippets() { return {device_snippets, {}}; }

}  // namespace perceptile::translate::compiler
