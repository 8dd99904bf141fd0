// The benchmarks. Each prints a table, and returns false if an output that it timed or compared was wrong.
#pragma once

#include <cstddef>
#include <cstdint>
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

/// The Python side of a command.
struct PythonScript {
  std::filesystem::path file;
  std::filesystem::path python = "python3";
};

struct CallsOptions {
  std::vector<std::string> nets{"32-64-64-10", "784-1024-512-10", "841-2500-2000-1500-1000-500-10"};
  std::vector<int> rows{1, 32, 1024, 65536};
  PythonScript peer{PERCEPTILE_BENCH_FOLDER "/calls_peers.py"};
};

struct ShapesOptions {
  std::vector<std::string> nets;  ///< with none, `count` are drawn
  int count = 30;
  std::uint64_t seed = 1;
  std::string precision = "bf16";
  std::string engine = "auto";
  std::string optimizer = "adamw";
  std::string loss = "cross-entropy";
  bool deform = false;
  bool cold = false;
  bool graph = false;
  bool net_only = false;
  std::filesystem::path program;  ///< `perceptile`; if empty, the one beside this program
  std::string pytorch = "compiled";
  PythonScript peer{PERCEPTILE_BENCH_FOLDER "/shapes_peer.py"};
};

bool calls(const CallsOptions& options, const Device& device);
bool shapes(const ShapesOptions& options, const Device& device);
bool online_on_gpu(const Dataset& data);
bool fidelity(const Dataset& data, int epochs);
bool matrix_products(const GemmOptions& options);
bool elementwise_kernels();
bool deformation(const Dataset& data);
bool training(const Dataset& data, Recipe recipe, const Device& device, int seeds);

/// Of the current GPU.
std::size_t free_gpu_bytes();

}  // namespace perceptile::bench
