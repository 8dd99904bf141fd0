#pragma once

#include <span>
#include <vector>

#include "digits.hpp"
#include "reference/backprop.hpp"

namespace perceptile::bench {

/// The parameters after step-by-step SGD in double precision. The reference loops would take a minute for net
/// 4, so cuBLAS makes the products. None of our kernels is involved.
std::vector<double> double_sgd(const Network& net, std::span<const float> start, const Rows& rows,
                               const reference::OnlineStep<double>& step);

}  // namespace perceptile::bench
