// Each shared variable lies alone in a wide slot, so that a stray access hits nothing else and its address
// tells which variable was meant.
#pragma once

#include <cstddef>
#include <cstdint>

#include "checker.hpp"

namespace perceptile::shim {

constexpr int default_shared_bytes = 48 * 1024;
constexpr int max_shared_bytes = 227 * 1024;

/// For the next launch. `limit` is for static and dynamic memory together.
void configure_shared(std::size_t dynamic_bytes, std::size_t limit);
/// For the next block.
void reset_shared();
/// The variable in whose slot the address is, or null.
Region* shared_region_near(std::uintptr_t address);

}  // namespace perceptile::shim
