// What the caller's matrices must be. Each check throws an Error that names the argument and the cause.
#pragma once

#include <cstdint>
#include <optional>

#include "engine/backend.hpp"

namespace perceptile {

/// A sound view of floats with that many columns, and that many rows if they are given.
void require_floats(const char* name, ConstMatrixView view, std::optional<std::int64_t> rows,
                    std::int64_t columns);
/// `x` and `y` of a pass through the net. They must not overlap.
void require_pass(const Network& network, ConstMatrixView x, ConstMatrixView y);
/// One row of all the parameters, in fp32.
void require_flat(const Network& network, ConstMatrixView flat);
/// Their shapes, and the values of those on the host.
void require_examples(const Network& network, const Examples& examples);
/// Does nothing for a view on a device.
void require_values(ConstMatrixView view, reference::Fault what, int classes = 0);
void require_rate(float rate);

}  // namespace perceptile
