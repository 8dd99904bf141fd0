// On-line SGD in one persistent kernel, with the weights in registers and shared memory from the first sample
// to the last. Each block owns a few units of every hidden layer. Only vectors cross the chip: forward, every
// block gathers a layer's outputs; backward, each sends its part of the gradient to the units' owners, and
// updates its weights while that travels. A net of h hidden layers makes 2h - 1 such exchanges a sample, and
// their latency is the bound.
#pragma once

#include <cuda_pipeline.h>

#include "elementwise/row_loss.cuh"
#include "online/mailbox.cuh"
#include "online/resident.hpp"
#include "online/slices.cuh"

namespace perceptile::online {

extern __shared__ __align__(16) float resident_memory[];

/// `Plan` gives the ResidentPlan's parts, and says whether the compiler knows them.
template <typename Plan>
class ResidentBlock {
 public:
  __device__ ResidentBlock(const Plan& plan, const ResidentCall& call)
      : plan_(plan), call_(call), head_(plan.head()) {}

  __device__ __forceinline__ void train() {
    fetch_sample(0);
    move_parameters<true>();
    for (int step = 0; step < call_.inputs.rows; ++step) {
      const Mailboxes mail(call_.mailboxes, plan_.mailbox_words(), step);
      const reference::RowTarget wanted =
          known ? reference::RowTarget{call_.targets.labels[step]} : call_.targets[step];
      __pipeline_wait_prior(0);
      plan_.upward([&](const ResidentLayer& layer) { forward(layer, step, mail); });
      classify(step, wanted, mail);
      plan_.downward([&](const ResidentLayer& layer) { backward(layer, step, mail); });
    }
    move_parameters<false>();
  }

 private:
  static constexpr bool known = Plan::known;
  static constexpr int threads = resident_threads;

  __device__ static float4 plus(float4 a, float4 b) { return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }
  __device__ static int block() { return static_cast<int>(blockIdx.x); }
  __device__ static float* scratch(int row) { return resident_memory + row * scratch_pitch; }
  __device__ static float* biases(const ResidentLayer& layer) { return resident_memory + layer.shared_units; }
  __device__ static float* slopes(const ResidentLayer& layer) { return biases(layer) + layer.rows(); }
  __device__ static float* deltas(const ResidentLayer& layer) { return slopes(layer) + layer.rows(); }
  __device__ static float2* input(const ResidentLayer& layer, int step) {
    return reinterpret_cast<float2*>(resident_memory + layer.shared_input) +
           (layer.rows_below == 0 ? (step & 1) * layer.pairs : 0);
  }

  [[nodiscard]] __device__ float* head_biases() const { return resident_memory + head_.shared; }
  [[nodiscard]] __device__ float* scores() const { return head_biases() + head_.padded_classes; }
  [[nodiscard]] __device__ float* head_deltas() const { return scores() + head_.padded_classes; }
  [[nodiscard]] __device__ float* head_inputs() const { return head_deltas() + head_.padded_classes; }
  [[nodiscard]] __device__ float* head_weights(int unit) const {
    return head_inputs() + head_.units + unit * head_.padded_classes;
  }

  /// Spreads `count` items over the threads, `Lanes` neighbours to each.
  template <int Lanes = 1, int Threads = threads, typename Body>
  __device__ __forceinline__ static void spread(int count, Body body) {
    repeat<known>(ceil_div(count, Threads / Lanes), [&](int round) {
      if (const int item = round * (Threads / Lanes) + thread() / Lanes; item < count) body(item);
    });
  }

  template <typename Use>
  __device__ __forceinline__ void with_slice(const ResidentLayer& layer, Use use) {
    float* shared = resident_memory + layer.shared_weights;
    if (layer.home == Home::shared) {
      use(MemorySlice<false, known>(shared, nullptr));
    } else if (layer.home == Home::large_tile) {
      use(large_);
    } else if (layer.home == Home::small_tile) {
      use(small_);
    } else {
      use(MemorySlice<true, known>(
          shared, call_.overflow + std::int64_t{plan_.overflow_floats()} * block() + layer.overflow));
    }
  }

  __device__ __forceinline__ void fetch_sample(int step) const {
    const auto* sample = reinterpret_cast<const float2*>(call_.inputs.at(step, 0));
    spread(plan_.first().pairs, [&](int pair) {
      __pipeline_memcpy_async(input(plan_.first(), step) + pair, sample + pair, sizeof(float2));
    });
    __pipeline_commit();
  }

  /// Adds up the `Parts` partial sums that each of `rows` rows has in the scratch, and calls `use(row, sum)`.
  template <int Parts, typename Use>
  __device__ __forceinline__ static void finish_sums(int rows, Use use) {
    __syncthreads();
    spread<4>(round_up(rows, 8), [&](int row) {  // whole warps, for the shuffles
      float4 sums{};
#pragma unroll
      for (int part = 0; part < Parts && row < rows; part += 16) {
        const float4 four = *reinterpret_cast<const float4*>(scratch(row) + part + thread() % 4 * 4);
        sums = part == 0 ? four : plus(sums, four);
      }
      const float sum = tile::reduce_lanes((sums.x + sums.y) + (sums.z + sums.w), 4);
      if (thread() % 4 == 0 && row < rows) use(row, sum);
    });
    __syncthreads();
  }

  /// Sums the vectors of `groups` quads that `senders` blocks have sent, always in the same order.
  template <typename Use>
  __device__ __forceinline__ static void receive_sum(const Mailboxes& mail, int at, int groups, int senders,
                                                     Use use) {
    constexpr int parts = 48;
    spread(round_up(parts * groups, 32), [&](int item) {
      const int part =
          known ? item / groups
                : static_cast<int>(__fdividef(static_cast<float>(item) + 0.5F, static_cast<float>(groups)));
      float4 sum{};
      repeat<known>(ceil_div(senders, 3 * parts), [&](int round) {
        const auto wanted = [&](int i) { return part < parts && (3 * round + i) * parts + part < senders; };
        const auto quads =
            mail.receive(at + 4 * (item + 3 * round * parts * groups), 4 * parts * groups, wanted);
        sum = plus(sum, plus(plus(quads[0], quads[1]), quads[2]));
      });
      if (part >= parts) return;
      float* column = scratch(4 * (item - part * groups)) + part;
      column[0] = sum.x;
      column[scratch_pitch] = sum.y;
      column[2 * scratch_pitch] = sum.z;
      column[3 * scratch_pitch] = sum.w;
    });
    finish_sums<parts>(4 * groups, use);
  }

  __device__ __forceinline__ static void gather(const Mailboxes& mail, const ResidentLayer& layer) {
    repeat<known>(ceil_div(layer.pairs, 6 * threads), [&](int round) {
      const int first = 3 * round * threads + thread();
      const auto wanted = [&](int i) { return first + i * threads < layer.pairs / 2; };
      const auto quads = mail.receive(layer.mail_from_below + 4 * first, 4 * threads, wanted);
#pragma unroll
      for (int i = 0; i < 3; ++i) {
        if (wanted(i)) reinterpret_cast<float4*>(input(layer, 0))[first + i * threads] = quads[i];
      }
    });
    __syncthreads();
  }

  __device__ __forceinline__ void forward(const ResidentLayer& layer, int step, const Mailboxes& mail) {
    if (!plan_.owns(layer.owners))
      return __syncthreads();  // the next gather must not overtake the last update
    if (layer.rows_below > 0) gather(mail, layer);
    with_slice(layer, [&](const auto& slice) {
      slice.forward(layer, input(layer, step), [&](int group, float4 z) {
        // Four lanes trade their four sums, so that each is left with one row's.
        const auto trade = [](float low, float high, int distance) {
          const bool upper = (thread() & distance) != 0;
          return (upper ? high : low) + __shfl_xor_sync(tile::whole_warp, upper ? low : high, distance);
        };
        scratch(4 * group + thread() % 4)[thread() / 4] = trade(trade(z.x, z.y, 1), trade(z.z, z.w, 1), 2);
      });
    });
    finish_sums<threads / 4>(layer.rows(), [&](int row, float sum) {
      auto unit = reference::activate(plan_.activation(call_), sum + biases(layer)[row]);
      // A unit that only pads the layer must put out 0, or its outgoing weights would learn. Known plans'
      // tanh does.
      if (!known && block() * layer.rows() + row >= layer.outputs) unit.value = 0;
      if (layer.owners_above > 0) {
        mail.send(layer.mail_to_above + block() * layer.rows() + row, unit.value);
      } else {
        head_inputs()[row] = unit.value;
      }
      slopes(layer)[row] = unit.slope;
    });
  }

  /// The last layer and the loss. Every block sums the scores, which saves sending the deltas back.
  __device__ __forceinline__ void classify(int step, reference::RowTarget wanted,
                                           const Mailboxes& mail) const {
    const bool owner = plan_.owns(head_.owners);
    if (owner) {
      spread(head_.padded_classes, [&](int k) {
        float score = 0;
        repeat<known>(head_.units, [&](int unit) { score += head_weights(unit)[k] * head_inputs()[unit]; });
        mail.send(head_.mail + block() * head_.padded_classes + k, score);
      });
    }
    if (step + 1 < call_.inputs.rows) fetch_sample(step + 1);
    receive_sum(mail, head_.mail, head_.padded_classes / 4, head_.owners,
                [&](int k, float sum) { scores()[k] = sum + head_biases()[k]; });
    if (thread() < 32) {
      // With 16 lanes to a row, the warp's second half has none.
      const int lanes = head_.classes <= 16 ? 16 : 32;
      elementwise::row_loss(call_.loss, scores(), thread() < lanes ? head_.classes : 0, wanted, lanes,
                            [&](int k, float delta) { head_deltas()[k] = delta; });
      __syncwarp();
      spread<1, 32>(owner ? head_.units : 0, [&](int unit) {
        float gradient = 0;
        repeat<known>(head_.classes, [&](int k) { gradient += head_weights(unit)[k] * head_deltas()[k]; });
        deltas(plan_.top())[unit] = gradient * slopes(plan_.top())[unit];
      });
    }
    __syncthreads();
  }

  __device__ __forceinline__ void update_head(int step) const {
    spread(head_.classes, [&](int k) {
      const float change = -call_.rate * head_deltas()[k];
      if (plan_.owns(head_.owners))
        repeat<known>(head_.units, [&](int unit) { head_weights(unit)[k] += change * head_inputs()[unit]; });
      head_biases()[k] += change;
      if (block() == 0) call_.scores[std::int64_t{step} * head_.classes + k] = scores()[k];
    });
  }

  __device__ __forceinline__ void backward(const ResidentLayer& layer, int step, const Mailboxes& mail) {
    if (plan_.owns(layer.owners)) {
      if (layer.owners_above > 0) {
        receive_sum(mail, layer.mail_from_above + block() * layer.owners_above * layer.rows(), layer.groups,
                    layer.owners_above,
                    [&](int row, float sum) { deltas(layer)[row] = sum * slopes(layer)[row]; });
      }
      const auto* delta = reinterpret_cast<const float4*>(deltas(layer));
      with_slice(layer, [&](auto&& slice) {
        if (layer.rows_below > 0) {
          slice.backward(layer, delta, [&](int pair, float2 gradient) {
            const int owner = static_cast<int>(__umulhi(2 * pair, layer.reciprocal_below));
            mail.send(
                layer.mail_to_below + (owner * (layer.owners - 1) + block()) * layer.rows_below + 2 * pair,
                gradient);
          });
        }
        slice.update(layer, call_.rate, delta, input(layer, step));
      });
      spread(layer.rows(), [&](int row) { biases(layer)[row] -= call_.rate * deltas(layer)[row]; });
    }
    if (layer.owners_above == 0) update_head(step);
  }

  /// Between the flat parameters and this block's share of them. Padding starts as zero, and is not written
  /// back.
  template <bool In>
  __device__ __forceinline__ void move_parameters() {
    const auto move = [&](float& on_chip, bool real, std::int64_t at) {
      if constexpr (In) {
        on_chip = real ? call_.parameters[at] : 0.0F;
      } else if (real) {
        call_.parameters[at] = on_chip;
      }
    };
    plan_.upward([&](const ResidentLayer& layer) {
      const int first = block() * layer.rows();
      with_slice(layer, [&](auto&& slice) {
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
      spread(layer.rows(), [&](int row) {
        move(biases(layer)[row], first + row < layer.outputs,
             layer.parameters + std::int64_t{layer.outputs} * layer.inputs + first + row);
      });
    });
    const std::int64_t width = head_.inputs;
    spread(head_.padded_classes, [&](int k) {
      for (int unit = 0; unit < head_.units; ++unit) {
        const int col = block() * head_.units + unit;
        move(head_weights(unit)[k], k < head_.classes && col < width, head_.parameters + k * width + col);
      }
      move(head_biases()[k], k < head_.classes && (In || block() == 0),
           head_.parameters + head_.classes * width + k);
    });
  }

  const Plan& plan_;
  const ResidentCall& call_;
  decltype(std::declval<Plan>().head()) head_;
  RegisterSlice<large_shape, known> large_;
  RegisterSlice<small_shape, known> small_;
};

}  // namespace perceptile::online
