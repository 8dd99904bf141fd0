#pragma once

#include <cstdint>

#include "reference/operations.hpp"

namespace perceptile::abi {

constexpr int operation_count = reference::operations.size();
constexpr int max_alignment = 128;
constexpr int workspace_alignment = 256;

/// Of a storage type.
constexpr int element_bytes(std::int32_t storage) { return storage == PERCEPTILE_FP32 ? 4 : 2; }

/// Throws an Error that names the first field that breaks the ABI. It calls none of the kernel's functions,
/// and reads nothing but the version from a descriptor of an unknown version.
void check_descriptor(const perceptile_kernel& kernel);

}  // namespace perceptile::abi
