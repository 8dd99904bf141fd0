// On-line SGD in one persistent kernel, with the weights in registers and shared memory from the first sample
// to the last. Each block owns a few units of every hidden layer. Only vectors cross the chip: forward, every
// block gathers a layer's outputs; backward, each sends its part of the gradient to the units' owners, and
// updates its weights while that travels. A net of h hidden layers makes 2h - 1 such exchanges a sample, and
// their latency is the bound.
#include <cuda_pipeline.h>

#include "elementwise/row_loss.cuh"
#include "online/mailbox.cuh"
#include "online/resident.hpp"
#include "online/slices.cuh"
#include "tile/check.hpp"

namespace perceptile::online {
namespace {

constexpr int threads = resident_threads;
extern __shared__ __align__(16) float memory[];

class Block {
 public:
  __device__ explicit Block(const ResidentCall& call) : call_(call), plan_(call.plan) {}

  __device__ void train() {
    fetch_sample(0);
    move_parameters<true>();
    for (int step = 0; step < call_.inputs.rows; ++step) {
      const Mailboxes mail(call_.mailboxes, plan_.mailbox_words, step);
      __pipeline_wait_prior(0);
      for (int index = 0; index < plan_.hidden; ++index) forward(index, step, mail);
      head(step, mail);
      for (int index = plan_.hidden - 1; index >= 0; --index) backward(index, step, mail);
    }
    move_parameters<false>();
  }

 private:
  __device__ static int thread() { return static_cast<int>(threadIdx.x); }
  __device__ static int block() { return static_cast<int>(blockIdx.x); }
  __device__ static int rows(const ResidentLayer& layer) { return 4 * layer.groups; }
  __device__ static float* biases(const ResidentLayer& layer) { return memory + layer.shared_units; }
  __device__ static float* slopes(const ResidentLayer& layer) { return biases(layer) + rows(layer); }
  __device__ static float* deltas(const ResidentLayer& layer) { return slopes(layer) + rows(layer); }

  [[nodiscard]] __device__ const ResidentLayer& top() const { return plan_.layers[plan_.hidden - 1]; }
  [[nodiscard]] __device__ float* head_biases() const { return memory + plan_.shared_head; }
  [[nodiscard]] __device__ float* scores() const { return head_biases() + plan_.padded_classes; }
  [[nodiscard]] __device__ float* head_deltas() const { return scores() + plan_.padded_classes; }
  [[nodiscard]] __device__ float* top_outputs() const { return head_deltas() + plan_.padded_classes; }
  [[nodiscard]] __device__ float* head_weights(int unit) const {
    return top_outputs() + rows(top()) + unit * plan_.padded_classes;
  }
  [[nodiscard]] __device__ float* scratch(int row) const {
    return memory + plan_.shared_scratch + row * scratch_pitch;
  }
  [[nodiscard]] __device__ float2* input(int index, int step) const {
    const ResidentLayer& layer = plan_.layers[index];
    return reinterpret_cast<float2*>(memory + layer.shared_input) + (index == 0 ? step % 2 * layer.pairs : 0);
  }

  template <typename Use>
  __device__ void with_slice(const ResidentLayer& layer, Use use) {
    if (layer.home == Home::shared) {
      MemorySlice<false> slice(memory + layer.shared_weights, nullptr);
      use(slice);
    } else if (layer.home == Home::large_tile) {
      use(large_);
    } else if (layer.home == Home::small_tile) {
      use(small_);
    } else {
      MemorySlice<true> slice(
          memory + layer.shared_weights,
          call_.overflow + std::int64_t{plan_.overflow_floats} * block() + layer.overflow);
      use(slice);
    }
  }

  __device__ void fetch_sample(int step) const {
    const auto* sample = reinterpret_cast<const float2*>(call_.inputs.at(step, 0));
    for (int pair = thread(); pair < plan_.layers[0].pairs; pair += threads) {
      __pipeline_memcpy_async(input(0, step) + pair, sample + pair, sizeof(float2));
    }
    __pipeline_commit();
  }

  /// Adds up the `Parts` partial sums that each of `count` rows has in the scratch, and calls `use(row,
  /// sum)`.
  template <int Parts, typename Use>
  __device__ void finish_sums(int count, Use use) const {
    __syncthreads();
    for (int row = thread() / 8; row < count;
         row += threads / 8) {  // count is a multiple of a warp's four rows
      float sum = 0;
#pragma unroll
      for (int part = 0; part < Parts; part += 8) sum += scratch(row)[part + thread() % 8];
      sum = tile::reduce_lanes(sum, 8);
      if (thread() % 8 == 0) use(row, sum);
    }
    __syncthreads();
  }

  /// Sums the vectors of `groups` quads that `senders` blocks have sent, in the senders' order.
  template <typename Use>
  __device__ void receive_sum(const Mailboxes& mail, int at, int groups, int senders, Use use) const {
    constexpr int parts = 48;
    constexpr int each = 3;
    for (int item = thread(); item < parts * groups; item += threads) {
      const int part =
          static_cast<int>(__fdividef(static_cast<float>(item) + 0.5F, static_cast<float>(groups)));
      float sums[4] = {};
      for (int sender = part; sender < senders; sender += each * parts) {
        float quads[each][4];
        mail.receive(at + 4 * (item + (sender - part) * groups), 4 * parts * groups,
                     ceil_div(senders - sender, parts), quads);
        for (int i = 0; i < 4; ++i) sums[i] += quads[0][i] + quads[1][i] + quads[2][i];
      }
      for (int i = 0; i < 4; ++i) scratch(4 * (item - part * groups) + i)[part] = sums[i];
    }
    finish_sums<parts>(4 * groups, use);
  }

  __device__ void gather(const Mailboxes& mail, int at, int pairs, float2* to) const {
    constexpr int spans = large_shape.spans;
    for (int first = thread(); first < pairs; first += spans * threads) {
      float values[spans][2];
      mail.receive(at + 2 * first, 2 * threads, ceil_div(pairs - first, threads), values);
#pragma unroll
      for (int i = 0; i < spans; ++i) {
        if (first + i * threads < pairs) to[first + i * threads] = {values[i][0], values[i][1]};
      }
    }
  }

  __device__ void forward(int index, int step, const Mailboxes& mail) {
    const ResidentLayer& layer = plan_.layers[index];
    if (block() >= layer.owners) return;
    if (index > 0) gather(mail, plan_.layers[index - 1].outputs_mailbox, layer.pairs, input(index, step));
    with_slice(layer, [&](const auto& slice) {
      slice.forward(layer, input(index, step), [&](int group, float4 z, bool wanted) {
        // Four lanes trade their four sums, so that each is left with one row's.
        const auto trade = [](float low, float high, int distance) {
          const bool upper = (thread() & distance) != 0;
          return (upper ? high : low) + __shfl_xor_sync(tile::whole_warp, upper ? low : high, distance);
        };
        const float sum = trade(trade(z.x, z.y, 1), trade(z.z, z.w, 1), 2);
        if (wanted) scratch(4 * group + thread() % 4)[thread() / 4] = sum;
      });
    });
    finish_sums<threads / 4>(rows(layer), [&](int row, float sum) {
      const auto unit = reference::activate(call_.activation, sum + biases(layer)[row]);
      if (index + 1 < plan_.hidden) {
        mail.send(layer.outputs_mailbox + block() * rows(layer) + row, unit.value);
      } else {
        top_outputs()[row] = unit.value;
      }
      slopes(layer)[row] = unit.slope;
    });
  }

  /// The last layer and the loss. Every block sums the scores, which saves sending the deltas back.
  __device__ void head(int step, const Mailboxes& mail) const {
    const int units = block() < top().owners ? rows(top()) : 0;
    for (int k = thread(); k < plan_.padded_classes && units > 0; k += threads) {
      float score = 0;
#pragma unroll 4
      for (int unit = 0; unit < units; ++unit) score += head_weights(unit)[k] * top_outputs()[unit];
      mail.send(plan_.scores_mailbox + block() * plan_.padded_classes + k, score);
    }
    const int label = call_.labels[step];
    if (step + 1 < call_.inputs.rows) fetch_sample(step + 1);
    receive_sum(mail, plan_.scores_mailbox, plan_.padded_classes / 4, top().owners,
                [&](int k, float sum) { scores()[k] = sum + head_biases()[k]; });
    if (thread() < 32) {
      elementwise::row_loss(call_.loss, scores(), plan_.classes, label, 32,
                            [&](int k, float delta) { head_deltas()[k] = delta; });
      __syncwarp();
      for (int unit = thread() / 8; unit < units; unit += 4) {
        float gradient = 0;
        for (int k = thread() % 8; k < plan_.classes; k += 8)
          gradient += head_weights(unit)[k] * head_deltas()[k];
        gradient = tile::reduce_lanes(gradient, 8);
        if (thread() % 8 == 0) deltas(top())[unit] = gradient * slopes(top())[unit];
      }
    }
    __syncthreads();
  }

  __device__ void update_head(int step) const {
    const int units = block() < top().owners ? rows(top()) : 0;
    for (int k = thread(); k < plan_.classes; k += threads) {
      const float change = -call_.rate * head_deltas()[k];
      for (int unit = 0; unit < units; ++unit) head_weights(unit)[k] += change * top_outputs()[unit];
      head_biases()[k] += change;
      if (block() == 0) call_.scores[std::int64_t{step} * plan_.classes + k] = scores()[k];
    }
  }

  __device__ void backward(int index, int step, const Mailboxes& mail) {
    const ResidentLayer& layer = plan_.layers[index];
    if (block() < layer.owners) {
      if (index + 1 < plan_.hidden) {
        const int senders = plan_.layers[index + 1].owners;
        receive_sum(mail, layer.gradient_mailbox + block() * senders * rows(layer), layer.groups, senders,
                    [&](int row, float sum) { deltas(layer)[row] = sum * slopes(layer)[row]; });
      }
      const auto* delta = reinterpret_cast<const float4*>(deltas(layer));
      with_slice(layer, [&](auto& slice) {
        if (index > 0) {
          const ResidentLayer& below = plan_.layers[index - 1];
          slice.backward(layer, delta, [&](int pair, float2 gradient) {
            const int owner = static_cast<int>(__umulhi(2 * pair, below.reciprocal));
            mail.send(
                below.gradient_mailbox + (owner * (layer.owners - 1) + block()) * rows(below) + 2 * pair,
                gradient);
          });
        }
        slice.update(layer, call_.rate, delta, input(index, step));
      });
      for (int row = thread(); row < rows(layer); row += threads)
        biases(layer)[row] -= call_.rate * deltas(layer)[row];
    }
    if (index + 1 == plan_.hidden) update_head(step);
  }

  /// Between the flat parameters and this block's share of them. Padding starts as zero, and is not written
  /// back.
  template <bool In>
  __device__ void move_parameters() {
    const auto move = [&](float& own, bool real, std::int64_t at) {
      if constexpr (In) {
        own = real ? call_.parameters[at] : 0.0F;
      } else if (real) {
        call_.parameters[at] = own;
      }
    };
    for (int index = 0; index < plan_.hidden; ++index) {
      const ResidentLayer& layer = plan_.layers[index];
      const int first = block() * rows(layer);
      with_slice(layer, [&](auto& slice) {
        slice.template each<In>(layer, [&](int group, int pair, Patch& patch) {
          const auto column = [&](float4& weights, int col) {
            const int row = first + 4 * group;
            const int real = col < layer.inputs ? layer.outputs - row : 0;
            const std::int64_t at = layer.parameters + std::int64_t{row} * layer.inputs + col;
            move(weights.x, real > 0, at);
            move(weights.y, real > 1, at + layer.inputs);
            move(weights.z, real > 2, at + std::int64_t{2} * layer.inputs);
            move(weights.w, real > 3, at + std::int64_t{3} * layer.inputs);
          };
          column(patch.left, 2 * pair);
          column(patch.right, 2 * pair + 1);
        });
      });
      for (int row = thread(); row < rows(layer); row += threads) {
        move(biases(layer)[row], first + row < layer.outputs,
             layer.parameters + std::int64_t{layer.outputs} * layer.inputs + first + row);
      }
    }
    const std::int64_t width = top().outputs;
    for (int k = thread(); k < plan_.padded_classes; k += threads) {
      for (int unit = 0; unit < rows(top()); ++unit) {
        const int col = block() * rows(top()) + unit;
        move(head_weights(unit)[k], k < plan_.classes && col < width,
             plan_.head_parameters + k * width + col);
      }
      move(head_biases()[k], k < plan_.classes && (In || block() == 0),
           plan_.head_parameters + plan_.classes * width + k);
    }
  }

  const ResidentCall& call_;
  const ResidentPlan& plan_;
  RegisterSlice<large_shape> large_;
  RegisterSlice<small_shape> small_;
};

__global__ void __launch_bounds__(threads, 1) resident(const __grid_constant__ ResidentCall call) {
  Block(call).train();
}

}  // namespace

void train_resident(const ResidentCall& call, cudaStream_t stream) {
  const char* doing = "start the resident engine";
  const int shared_bytes = 4 * call.plan.shared_floats;
  check(cudaMemsetAsync(call.mailboxes, 0, 2 * sizeof(std::uint32_t) * call.plan.mailbox_words, stream),
        doing);
  check(cudaFuncSetAttribute(resident, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes), doing);
  ResidentCall argument = call;
  void* arguments[] = {&argument};
  check(cudaLaunchCooperativeKernel(resident, dim3(call.plan.blocks), dim3(threads), arguments, shared_bytes,
                                    stream),
        doing);
}

}  // namespace perceptile::online
