// The output-layer solve of reference/sweep.hpp, and the verdict. A warp owns 16 rows of one group of
// classes, and a block 128. Their chain of chunks is the bound, so all else is done before it or after it.
#include <array>

#include "elementwise/row_loss.cuh"
#include "online/solve_chain.cuh"
#include "tile/check.hpp"
#include "tile/launch.cuh"

namespace perceptile::online {
namespace {

using reference::class_group;
using tile::lane;

/// std::bit_cast, which nvcc cannot compile for arrays.
template <typename To, typename From>
__device__ To cast_bits(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

/// A lane's part of what a block's second sweep needs of its first, to fit the gains.
struct FirstSweep {
  ClassTile scores, u, v;
};

/// A lane's half of one row's watched units.
struct Watched {
  uint4 pieces[watched_units / 16];
};

/// A `T` for each thread of a block, from one launch to the next. It is read from L2, since this kernel
/// starts before its multiprocessor's own cache is known to be up to date.
template <typename T>
struct Kept {
  static constexpr int count = sizeof(T) / sizeof(uint4);

  uint4 words[count][solve_threads];

  __device__ void store(const T& value) {
    uint4 packed[count];
    memcpy(packed, &value, sizeof value);
    for (int i = 0; i < count; ++i) words[i][threadIdx.x] = packed[i];
  }

  [[nodiscard]] __device__ T load() const {
    uint4 packed[count];
    for (int i = 0; i < count; ++i) packed[i] = __ldcg(&words[i][threadIdx.x]);
    return cast_bits<T>(packed);
  }
};

constexpr int sum_letters = ceil_div(sizeof(SweepSums), sizeof(uint4));

struct Workspace {
  Letter* mailbox;                ///< for each thread
  Kept<FirstSweep>* first_sweep;  ///< for each block
  Kept<Right>* products;          ///< the same
  Kept<Watched>* watched;         ///< the same
  Letter* sums;                   ///< `sum_letters` for each block
  unsigned* launches;             ///< so far, which gives the stamps
  float* log_sums;                ///< of each row's softmax, if it has several groups
  std::size_t bytes = 0;

  Workspace(std::byte* base, int length, int classes) {
    const std::size_t blocks = solve_blocks(length, classes);
    const auto take = [&]<typename T>(T*& array, std::size_t count) {
      array = base == nullptr ? nullptr : reinterpret_cast<T*>(base + bytes);
      bytes += count * sizeof(T);
    };
    take(mailbox, blocks * solve_threads);
    take(first_sweep, blocks);
    take(products, blocks);
    take(watched, blocks);
    take(sums, sum_letters * blocks);
    take(launches, 1);
    take(log_sums, length);
  }
};

__global__ void __launch_bounds__(solve_threads)
    log_sum_kernel(tile::Global<const float> scores, float* log_sums) {
  const int row = static_cast<int>(blockIdx.x) * solve_warps + tile::warp();
  tile::await_earlier_kernels();
  const auto [peak, log_sum] = elementwise::softmax_of(scores.at(row, 0), scores.cols, 32);
  if (lane() == 0) log_sums[row] = peak + log_sum;
}

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800

/// The mean slopes of the last hidden layer's four units from `col`, which depends on the lane's place in its
/// quad.
__device__ tile::Quad<float> mean_slopes(const SolveCall& call, int rows, int col) {
  static_assert(reference::sampled_rows == 16);
  tile::Quad<float> sums{};
#pragma unroll
  for (int row = lane() / 4, half = 0; half < 2; ++half, row += 8) {
    const bool inside = row < rows && col < call.saved.cols;
    const uint2 words = inside ? __ldcg(reinterpret_cast<const uint2*>(call.saved.at(row, col))) : uint2{};
    for (int i = 0; i < 4; ++i) {
      const float2 pair = tile::unpack(i < 2 ? words.x : words.y);
      sums[i] += inside ? reference::slope_from_saved(call.activation, i % 2 == 0 ? pair.x : pair.y) : 0;
    }
  }
  for (int i = 0; i < 4; ++i) {
    for (int distance = 4; distance < 32; distance *= 2)
      sums[i] += __shfl_xor_sync(tile::whole_warp, sums[i], distance);
    sums[i] = __fdividef(sums[i], static_cast<float>(min(max(rows, 1), 16)));
  }
  return sums;
}

/// The 16 rows of reference::sloped_weights from `first`, times each other. All warps share the depth, and
/// get the whole.
__device__ Right weight_products(const SolveCall& call, int rows, int first) {
  __shared__ float parts[solve_warps][ClassTile::size][32];
  const tile::Global<const __half>& weights = call.weights;
  ClassTile sums;
#pragma unroll 4
  for (int depth = 16 * tile::warp(); depth < weights.cols; depth += 16 * solve_warps) {
    const int col = depth + lane() % 4 * 4;
    const auto load = [&](int row) {
      const bool inside = row < weights.rows && col < weights.cols;
      return inside ? __ldcg(reinterpret_cast<const uint2*>(weights.at(row, col))) : uint2{};
    };
    const uint2 upper = load(first + lane() / 4);
    const uint2 lower = load(first + lane() / 4 + 8);
    const tile::Quad<float> slopes = mean_slopes(call, rows, col);
    const auto sloped = [&](std::uint32_t word, int i) {
      const float2 pair = tile::unpack(word);
      return tile::pack<__half>(pair.x * slopes[i], pair.y * slopes[i + 1]);
    };
    const Left left{{sloped(upper.x, 0), sloped(lower.x, 0), sloped(upper.y, 2), sloped(lower.y, 2)}};
    mma(sums, 0, left, Right{{left.words[0], left.words[2], left.words[1], left.words[3]}});
  }
  for (int i = 0; i < ClassTile::size; ++i) parts[tile::warp()][i][lane()] = sums.values[i];
  __syncthreads();
  for (int i = 0; i < ClassTile::size; ++i) {
    sums.values[i] = 0;
    for (const auto& part : parts) sums.values[i] += part[i][lane()];
    sums.values[i] =
        fmaxf(fminf(sums.values[i], 65504), -65504);  // infinity would spoil even a change of zero
  }
  const Left packed = as_left(sums);  // it is symmetric, so its rows serve as columns
  return {{packed.words[0], packed.words[2], packed.words[1], packed.words[3]}};
}

/// One warp adds the pairs in the Gram matrices' first tiles.
__device__ void add_coupling(const SolveCall& call, Gains gains, const Right& products, SweepSums& sums) {
  const auto first_tile = [](const tile::Global<const __half>& gram) {
    return cast_bits<Left>(__ldcg(reinterpret_cast<const uint4*>(gram.data) + lane()));
  };
  const Left output = first_tile(call.output_gram);
  const Left hidden = first_tile(call.hidden_gram);
  float squares = 0;
  for (const std::uint32_t word : products.words) {
    const float2 pair = tile::unpack(word);
    squares += pair.x * pair.x + pair.y * pair.y;
  }
  const float norm = sqrtf(tile::reduce_lanes(squares));
#pragma unroll
  for (int i = 0; i < ClassTile::size; ++i)
    sums.add_pair(gains, value_of(output, i), norm * value_of(hidden, i));
}

/// How far the watched units have moved in the 128 rows from `first_row`.
__device__ SweepSums watch(tile::Global<const __half> outputs, int first_row, const CurrentSweep& sweep,
                           Kept<Watched>& kept) {
  const int row = first_row + static_cast<int>(threadIdx.x) / 2;
  const Watched old = sweep.number > 0 ? kept.load() : Watched{};
  Watched now;
  for (int i = 0; i < watched_units / 16; ++i) {
    const int col = 16 * i + lane() % 2 * 8;
    now.pieces[i] = row < sweep.rows && col < outputs.cols
                        ? __ldcg(reinterpret_cast<const uint4*>(outputs.at(row, col)))
                        : uint4{};
  }
  kept.store(now);
  using Words = std::array<std::uint32_t, sizeof(Watched) / 4>;
  SweepSums sums;
#pragma unroll
  for (int i = 0; i < watched_units / 4; ++i) {
    const float2 pair = tile::unpack(cast_bits<Words>(now)[i]);
    const float2 before = tile::unpack(cast_bits<Words>(old)[i]);
    sums.add_hidden_output(pair.x, before.x);
    sums.add_hidden_output(pair.y, before.y);
  }
  return sums;
}

/// Adds up all threads' sums in a fixed order. True in the one thread of the launch that has the total.
__device__ bool reduce_grid(SweepSums& sums, Letter* letters, unsigned block, unsigned stamp) {
  constexpr int terms = sizeof(SweepSums) / sizeof(float);
  __shared__ float parts[terms][solve_threads];
  __shared__ uint4 totals[sum_letters];
  const auto sums_in = [](const uint4* words) {
    SweepSums read;
    memcpy(static_cast<void*>(&read), words, sizeof read);
    return read;
  };
  const bool last = block + 1 == gridDim.x;
  for (unsigned other = threadIdx.x; last && other < block; other += solve_threads) {
    uint4 words[sum_letters];
    for (int i = 0; i < sum_letters; ++i) words[i] = letters[sum_letters * other + i].await(stamp);
    sums.add(sums_in(words));
  }
  const auto packed = cast_bits<std::array<float, terms>>(sums);
  for (int term = 0; term < terms; ++term) parts[term][threadIdx.x] = packed[term];
  __syncthreads();
  // Half a warp adds up each term. The letters' spare words get zeros.
  const unsigned term = threadIdx.x / 16;
  float total = 0;
  for (int i = 0; i < solve_threads && term < terms; i += 16) total += parts[term][i + lane() % 16];
  total = tile::reduce_lanes(total, 16);
  if (lane() % 16 == 0 && term < 4 * sum_letters) reinterpret_cast<float*>(totals)[term] = total;
  __syncthreads();
  if (!last && threadIdx.x < sum_letters)
    letters[sum_letters * block + threadIdx.x].post(totals[threadIdx.x], stamp);
  sums = sums_in(totals);
  return last && threadIdx.x == 0;
}

__device__ void give_verdict(const SweepState& before, const SweepSums& sums, StopRule rule,
                             WalkProgress& result) {
  WalkProgress progress = before.progress.settled();
  progress.before = progress.walk;
  if (progress.expects_two && progress.walk.block_sweeps == 2) rule.tolerance = 0;
  const Verdict verdict = progress.walk.test_convergence(sums, rule);
  progress.diverged = verdict == Verdict::diverged ? 1 : 0;
  progress.promised = verdict == Verdict::commit;
  progress.commit = progress.promised ? 1 : 0;
  if (progress.promised) {
    progress.expects_two = progress.before.block_sweeps == 1 && progress.walk.movement <= 2 * rule.tolerance;
    progress.commit_factor = before.job.factor * before.job.decay.kept(progress.before.rows);
    progress.commit_lost = before.job.decay.lost(progress.before.rows);
  }
  result = progress;
}

#endif

template <Loss Kind, Activation Squash>
__global__ void __launch_bounds__(solve_threads)
    solve_kernel(const SolveCall call, const Workspace workspace, int cluster) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  // Only the scores and the Gram matrices come from the launch just before.
  __shared__ uint4 state_words[sizeof(SweepState) / sizeof(uint4)];
  if (threadIdx.x < std::size(state_words))
    state_words[threadIdx.x] = __ldcg(reinterpret_cast<const uint4*>(call.state) + threadIdx.x);
  const unsigned stamp = __ldcg(workspace.launches) + 1;
  __syncthreads();
  const auto& state = *reinterpret_cast<const SweepState*>(state_words);
  const CurrentSweep sweep = state.current;
  const unsigned block = blockIdx.x;
  const int parts = ceil_div(call.scores.rows, part_rows);
  const int group = static_cast<int>(block) / parts;
  const int part = static_cast<int>(block) % parts;
  Outputs<Kind, Squash> outputs(call, sweep, part * part_rows + 16 * tile::warp(), group * class_group);
  const auto stored = [&](int word) -> std::uint32_t* {
    const int row = outputs.row(2 * word);
    const int col = outputs.col(2 * word);
    return row < call.delta.rows && col < call.delta.cols
               ? reinterpret_cast<std::uint32_t*>(call.delta.at(row, col))
               : nullptr;
  };
  Left old;
  for (int word = 0; word < 4; ++word)
    old.words[word] = sweep.number > 0 && stored(word) != nullptr ? __ldcg(stored(word)) : 0;
  const FirstSweep first = sweep.number == 1 ? workspace.first_sweep[block].load() : FirstSweep{};
  const Right products = sweep.number > 0 ? workspace.products[block].load()
                                          : weight_products(call, sweep.rows, group * class_group);
  SweepSums sums = watch(call.inputs, part * part_rows, sweep, workspace.watched[block]);
  Chain chain(call, workspace.mailbox + std::int64_t{solve_threads} * parts * group, stamp, part, cluster,
              sweep.chunk_rows);

  tile::await_earlier_kernels();
  if (sweep.rows == 0) return;
  outputs.load(call.scores, workspace.log_sums);
  chain.start();
  FirstSweep now{outputs.scores, {}, {}};
  ClassTile shift;
  Left solved{}, unsolved{};
  const auto solve_rows = [&] {
    now.v = {};
    mma(now.v, 0, as_left(chain.hidden), products);
#pragma unroll
    for (int i = 0; i < ClassTile::size; ++i) {
      now.u.values[i] = outputs.kept(i) * chain.output.values[i];
      now.v.values[i] *= outputs.kept(i);
      shift.values[i] = sweep.gains.output * now.u.values[i] + sweep.gains.hidden * now.v.values[i];
    }
    solved = outputs.deltas(shift);
    return Chain::change_of(solved, old);
  };
  // The turn before the first chunk has nothing from the chain, and gives the deltas without the solve. It
  // also brings the code into the instruction cache, where each block's first miss would hold up all later
  // blocks.
#pragma unroll 1
  for (int turn = -chain.chunk_warps(); turn < solve_warps; turn += chain.chunk_warps()) {
    uint4 change{};
#pragma unroll 1
    for (int end = sweep.chunk_rows; turn < 0 || turn == chain.leader(); end += sweep.chunk_rows) {
      change = solve_rows();
      if (turn < 0 || end >= 16) break;
      chain.add_own_chunk(end, change);
    }
    if (turn < 0) {
      unsolved = solved;
      chain.receive();
    } else {
      chain.pass_on(turn, change);
    }
  }

#pragma unroll
  for (int i = 0; i < ClassTile::size; ++i) {
    const float score = now.scores.values[i] + shift.values[i];
    const bool live = outputs.live(i);
    if (live) sweep.scores[std::int64_t{outputs.row(i)} * call.scores.cols + outputs.col(i)] = score;
    // A squashed output can have a finite delta although its score has overflowed.
    sums.add_delta(isfinite(score) || !live ? value_of(solved, i) : INFINITY, value_of(unsolved, i),
                   value_of(old, i), live ? shift.values[i] : 0);
    sums.add_observation(live ? first.u.values[i] : 0, live ? first.v.values[i] : 0,
                         now.scores.values[i] - first.scores.values[i]);
  }
  for (int word = 0; word < 4; ++word) {
    if (stored(word) != nullptr) *stored(word) = solved.words[word];
  }
  if (sweep.number == 0) {
    workspace.first_sweep[block].store(now);
    workspace.products[block].store(products);
  }
  if (sweep.number == 1 && block == 0 && tile::warp() == 0) add_coupling(call, sweep.gains, products, sums);
  if (!reduce_grid(sums, workspace.sums, block, stamp)) return;
  *workspace.launches = stamp;
  give_verdict(state, sums, call.rule, call.state->progress);
#endif
}

auto solve_kernel_for(const elementwise::LossSettings& loss) {
  if (loss.kind == Loss::cross_entropy) return solve_kernel<Loss::cross_entropy, Activation::identity>;
  decltype(&solve_kernel<Loss::squared_error, Activation::identity>) kernel = nullptr;
  reference::with_constant(loss.activation, [&](auto squash) {
    if constexpr (squash() == Activation::identity || squashes_outputs(squash()))
      kernel = solve_kernel<Loss::squared_error, squash()>;
  });
  return kernel;
}

}  // namespace

std::size_t solve_workspace_bytes(int max_length, int classes) {
  return Workspace(nullptr, max_length, classes).bytes;
}

int solve_blocks(int length, int classes) {
  return ceil_div(length, part_rows) * ceil_div(classes, class_group);
}

void solve_output_layer(const gemm::Card& card, const SolveCall& call, cudaStream_t stream) {
  const auto [scores, length, classes, pitch] = call.scores;
  Workspace workspace(call.workspace, call.output_gram.rows, classes);
  if (call.loss.kind == Loss::cross_entropy && classes > class_group) {
    check(tile::launch(log_sum_kernel, {dim3(length / solve_warps), solve_threads}, stream, call.scores,
                       workspace.log_sums),
          "start a sweep");
  } else {
    workspace.log_sums = nullptr;
  }
  int cluster = card.path == gemm::Path::wgmma && card.clusters.back() > 0 ? max_cluster : 1;
  while (ceil_div(length, part_rows) % cluster != 0) --cluster;
  const tile::Grid grid{dim3(solve_blocks(length, classes)), solve_threads, sizeof(ChainStorage), cluster};
  check(tile::launch(solve_kernel_for(call.loss), grid, stream, call, workspace, cluster), "start a sweep");
}

}  // namespace perceptile::online
