#pragma once

#include <cuda_runtime_api.h>

#include "elementwise/elementwise.hpp"
#include "online/resident_plan.hpp"

namespace perceptile::online {

struct ResidentCall {
  Activation activation;
  elementwise::LossSettings loss;
  float rate;
  float* parameters;                 ///< laid out as the Network says
  tile::Global<const float> inputs;  ///< rows aligned to 16 bytes, and padded to that with zeros
  reference::Targets targets;
  float* scores;              ///< [rows, classes], each from before the row's own update
  std::uint32_t* mailboxes;   ///< 2 * plan.mailbox_words
  float* overflow;            ///< plan.overflow_bytes()
  const int* gate = nullptr;  ///< if it points to 0, nothing is done
};

/// On-line SGD over all rows, in one kernel. Throws an Error if its blocks cannot all run at once.
void train_resident(const gemm::Card& card, const ResidentPlan& plan, const ResidentCall& call,
                    cudaStream_t stream);

namespace cluster {

/// Whether this card has room for a cluster of that many blocks. It must be asked before `train`.
bool can_run(int blocks);

/// The same as `train_resident` for a net that cluster_plan.hpp takes. It needs no mailboxes and no overflow.
void train(std::span<const int> widths, int blocks, const ResidentCall& call, cudaStream_t stream);

}  // namespace cluster

}  // namespace perceptile::online
