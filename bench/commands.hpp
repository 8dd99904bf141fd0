// The benchmarks. Each prints a table, and returns false if an output that it timed or compared was wrong.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "perceptile/dataset.hpp"
#include "perceptile/device.hpp"
#include "perceptile/recipe.hpp"

namespace perceptile::bench {

struct GemmOptions {
  std::string only;    ///< one part of the table, or all if empty
  bool plans = false;  ///< time every plan, for whoever fits the cost model
};

struct CallsOptions {
  std::vector<std::string> nets{"32-64-64-10", "784-1024-512-10", "841-2500-2000-1500-1000-500-10"};
  std::vector<int> rows{1, 32, 1024, 65536};
  std::filesystem::path python = "python3";
  std::filesystem::path script = PERCEPTILE_CALLS_SCRIPT;
};

bool calls(const CallsOptions& options, const Device& device);
bool online_on_gpu(const Dataset& data);
bool fidelity(const Dataset& data, int epochs);
bool matrix_products(const GemmOptions& options);
bool elementwise_kernels();
bool deformation(const Dataset& data);
bool training(const Dataset& data, Recipe recipe, const Device& device, int seeds);

/// Of the current GPU.
std::size_t free_gpu_bytes();

}  // namespace perceptile::bench
