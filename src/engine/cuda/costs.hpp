// What the engines should cost, in microseconds. Choices rest on these and on sweep counts, never on
// a clock.
#pragma once

#include "online/block_length.hpp"
#include "online/resident_plan.hpp"
#include "perceptile/network.hpp"

namespace perceptile::cuda {

online::BlockCosts sweep_costs(const Network& network, const gemm::Card& card);

/// For each sample.
constexpr double cluster_cost = 1.45;
double resident_cost(const online::ResidentPlan& plan, const gemm::Card& card);
double step_cost(const Network& network, const gemm::Card& card);

/// For a step of that many rows.
double batch_cost(const Network& network, int rows, const gemm::Card& card);

/// The most samples for one launch of `resident`, so that it ends well before a display's watchdog kills it.
int resident_launch_rows(const online::ResidentPlan& plan, const gemm::Card& card);

}  // namespace perceptile::cuda
