// Every engine, with what it needs and what it costs.
#pragma once

#include <cmath>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "engine/platform.hpp"
#include "perceptile/kernel.hpp"
#include "perceptile/recipe.hpp"

namespace perceptile {

/// The net and the recipe outlive the engine that is made from them.
struct EngineSetup {
  const Network& network;
  const Recipe& recipe;
  std::optional<gemm::Card> card;  ///< none on the CPU
  std::span<const Kernel> kernels;
  /// For an adaptive engine: the cost above which it hands over to the fallback.
  double fallback_cost = HUGE_VAL;
};

struct EngineEntry {
  enum class Runs : std::uint8_t { on_cpu, on_gpu };

  Engine id;
  Runs runs;
  /// Completes "the engine NAME ...". Empty if it can run the set-up.
  std::string (*why_not)(const EngineSetup&);
  /// In microseconds a sample, as modelled. `auto` takes the cheapest, and never one whose cost is infinite.
  double (*cost)(const EngineSetup&);
  /// The platform must be of the entry's kind, and outlive the result.
  std::unique_ptr<Learner> (*make)(const EngineSetup&, Platform&);
  /// Its cost depends on the data and the rate. `auto` runs it beside the cheapest other, and it gives up
  /// while it is the slower.
  bool adaptive = false;
};

struct EngineChoice {
  const EngineEntry* fallback = nullptr;  ///< trains whatever the adaptive one leaves
  const EngineEntry* adaptive = nullptr;
};

/// The recipe's engine, or those that `auto` stands for. Throws an Error that says why it cannot run, and
/// which can.
EngineChoice choose_engines(const EngineSetup& setup);

/// Throws an Error if no device and no net would let the recipe's engine run it, which can be said before any
/// data is read.
void require_engine_suits(const Recipe& recipe);

/// Whether the recipe's steps must be taken in parts, as `Backprop` describes.
inline bool needs_parts(const Recipe& recipe) {
  return is_robust(recipe.loss) || recipe.optimizer.clip_norm > 0;
}

/// The engine that predicts and differentiates in the recipe's precision, or in fp32 if none can here.
const EngineEntry& backprop_engine(const EngineSetup& setup);

/// The `step` engine of the set-up's device, which runs everything.
const EngineEntry& step_engine(const EngineSetup& setup);

}  // namespace perceptile
