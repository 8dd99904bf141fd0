#pragma once

#include <string>

namespace perceptile {

/// In bytes: the least of the machine's memory, the cgroups' limit and `ulimit -v`.
double memory_limit();

/// Throws an Error if `memory_limit` leaves no room for that many floats. Allocating them would often succeed
/// all the same, and the process be killed when it touched them. The count is a double because an absurd
/// request can overflow any integer.
void require_memory(double floats, const std::string& what);

}  // namespace perceptile
