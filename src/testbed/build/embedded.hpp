// The headers, kernels and shim that a build needs are compiled in, so the program needs nothing beside it.
#pragma once

#include <filesystem>
#include <string_view>

namespace perceptile::testbed {

/// As in "starters/gemm.cu". Throws an Error if there is none.
std::string_view embedded_file(std::string_view name);
/// Writes include/, kernels/, shim/, starters/ and probe.cpp.
void unpack_embedded_files(const std::filesystem::path& folder);

}  // namespace perceptile::testbed
