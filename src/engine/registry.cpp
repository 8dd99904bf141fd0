#include "engine/registry.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <vector>

#include "engine/cpu/platform.hpp"
#include "engine/cuda/costs.hpp"
#include "engine/cuda/platform.hpp"
#include "engine/recipe_names.hpp"
#include "fused/plan.hpp"
#include "online/cluster_plan.hpp"
#include "perceptile/error.hpp"

namespace perceptile {
namespace {

using Runs = EngineEntry::Runs;

constexpr const char* has_no_calls = "cannot run outside kernels";
constexpr const char* needs_online = "needs on-line SGD: a batch of 1 and no momentum";
constexpr const char* has_no_parts = "has no L1 or Huber loss, and no gradient clipping";
constexpr const char* needs_tensor_cores = "needs a GPU of compute capability 8.0 or later";

bool lacks_tensor_cores(const EngineSetup& setup) {
  return setup.card && setup.card->path == gemm::Path::none;
}

std::optional<online::ResidentPlan> resident_plan(const EngineSetup& setup) {
  return online::ResidentPlan::of(setup.network.widths, setup.card.value());
}

std::string why_not_step(const EngineSetup& /*setup*/) { return ""; }

std::string why_not_resident(const EngineSetup& setup) {
  if (!setup.kernels.empty()) return has_no_calls;
  if (!setup.recipe.online()) return needs_online;
  if (needs_parts(setup.recipe)) return has_no_parts;
  if (setup.recipe.optimizer.weight_decay != 0) return "has no weight decay";
  if (!setup.card || resident_plan(setup)) return "";
  return fmt::format("needs 1 to {} hidden layers whose activations fit in shared memory",
                     online::max_hidden_layers);
}

std::string why_not_sweep(const EngineSetup& setup) {
  if (!setup.kernels.empty()) return has_no_calls;
  if (lacks_tensor_cores(setup)) return needs_tensor_cores;
  const Recipe& recipe = setup.recipe;
  if (!recipe.online()) return needs_online;
  if (needs_parts(recipe)) return has_no_parts;
  const bool keeps_weights =
      std::max(recipe.rate.first, recipe.rate.last) * recipe.optimizer.weight_decay < 1;
  return keeps_weights ? "" : "needs the rate times 'optimizer.weight_decay' to be below 1";
}

std::string why_not_batch(const EngineSetup& setup) {
  if (!setup.kernels.empty()) return has_no_calls;
  if (lacks_tensor_cores(setup)) return needs_tensor_cores;
  return setup.recipe.precision == Precision::fp32 ? "needs bf16 or fp16" : "";
}

std::optional<fused::Plan> fused_plan(const EngineSetup& setup) {
  return fused::plan_training(setup.card.value(), setup.network, setup.recipe.batch);
}

std::string why_not_fused(const EngineSetup& setup) {
  if (std::string reason = why_not_batch(setup); !reason.empty()) return reason;
  if (setup.recipe.optimizer.clip_norm > 0) return "has no gradient clipping";
  if (setup.recipe.batch > fused::max_rows)
    return fmt::format("needs a batch of at most {}", fused::max_rows);
  if (!setup.card || fused_plan(setup)) return "";
  return fmt::format("needs 1 to {} hidden layers of at most {} units, which fit in shared memory",
                     fused::max_layers - 1, fused::max_width);
}

/// An on-line step would fill one row of each tile, and on-line training is in fp32 unless it is asked not to
/// be.
double per_sample(const EngineSetup& setup, double step_cost) {
  return setup.recipe.online() ? HUGE_VAL : step_cost / setup.recipe.batch;
}

/// Where two cost the same, the earlier is chosen.
constexpr auto engines = std::to_array<EngineEntry>({
    {.id = Engine::step,
     .runs = Runs::on_cpu,
     .why_not = why_not_step,
     .cost = [](const EngineSetup&) { return 0.0; },
     .make = cpu::make_step},
    {.id = Engine::sweep,
     .runs = Runs::on_cpu,
     .why_not = why_not_sweep,
     .cost = [](const EngineSetup&) { return HUGE_VAL; },  // only by name, as it solves to a tolerance
     .make = cpu::make_sweep},
    {.id = Engine::step,
     .runs = Runs::on_gpu,
     .why_not = why_not_step,
     .cost = [](const EngineSetup& setup) { return cuda::step_cost(setup.network, setup.card.value()); },
     .make = cuda::make_step},
    {.id = Engine::resident,
     .runs = Runs::on_gpu,
     .why_not = why_not_resident,
     .cost =
         [](const EngineSetup& setup) {
           if (online::cluster::blocks_for(setup.network.widths, setup.card.value()) > 0)
             return cuda::cluster_cost;
           return cuda::resident_cost(resident_plan(setup).value(), setup.card.value());
         },
     .make = cuda::make_resident},
    {.id = Engine::sweep,
     .runs = Runs::on_gpu,
     .why_not = why_not_sweep,
     .cost = [](const EngineSetup&) { return HUGE_VAL; },
     .make = cuda::make_sweep,
     .adaptive = true},
    {.id = Engine::batch,
     .runs = Runs::on_gpu,
     .why_not = why_not_batch,
     .cost =
         [](const EngineSetup& setup) {
           return per_sample(setup, cuda::batch_cost(setup.network, setup.recipe.batch, setup.card.value()));
         },
     .make = cuda::make_batch},
    {.id = Engine::fused,
     .runs = Runs::on_gpu,
     .why_not = why_not_fused,
     .cost =
         [](const EngineSetup& setup) {
           return per_sample(
               setup, fused::estimate(setup.card.value(), fused_plan(setup).value(), setup.recipe.batch));
         },
     .make = cuda::make_fused},
});

const EngineEntry* find(Engine id, const EngineSetup& setup) {
  const Runs here = setup.card ? Runs::on_gpu : Runs::on_cpu;
  const auto* entry =
      std::ranges::find_if(engines, [&](const EngineEntry& one) { return one.id == id && one.runs == here; });
  return entry == engines.end() ? nullptr : entry;
}

}  // namespace

void require_engine_suits(const Recipe& recipe) {
  const auto* entry = std::ranges::find(engines, recipe.engine, &EngineEntry::id);
  if (entry == engines.end()) return;
  const std::string reason = entry->why_not({.network = {}, .recipe = recipe, .card = {}, .kernels = {}});
  if (!reason.empty())
    throw Error(fmt::format("the engine '{}' {}; auto chooses one that suits",
                            name_of(engine_names, recipe.engine), reason));
}

const EngineEntry& step_engine(const EngineSetup& setup) { return *find(Engine::step, setup); }

const EngineEntry& backprop_engine(const EngineSetup& setup) {
  const EngineEntry* batch = find(Engine::batch, setup);
  return batch != nullptr && batch->why_not(setup).empty() ? *batch : step_engine(setup);
}

EngineChoice choose_engines(const EngineSetup& setup) {
  if (needs_parts(setup.recipe) && !setup.kernels.empty())
    throw Error(fmt::format("training with outside kernels {}", has_no_parts));
  EngineChoice automatic{.fallback = &step_engine(setup)};
  std::vector<std::string_view> usable{name_of(engine_names, Engine::automatic)};
  for (const EngineEntry& entry : engines) {
    if (find(entry.id, setup) != &entry || !entry.why_not(setup).empty()) continue;
    if (entry.id == setup.recipe.engine) return {.fallback = &entry};
    usable.push_back(name_of(engine_names, entry.id));
    if (entry.adaptive) automatic.adaptive = &entry;
    if (entry.cost(setup) < automatic.fallback->cost(setup)) automatic.fallback = &entry;
  }
  if (setup.recipe.engine == Engine::automatic) return automatic;
  const EngineEntry* named = find(setup.recipe.engine, setup);
  const char* if_absent = setup.kernels.empty() ? "needs a GPU" : has_no_calls;
  throw Error(fmt::format("the engine {} {}; choose from {}", name_of(engine_names, setup.recipe.engine),
                          named != nullptr ? named->why_not(setup) : if_absent, fmt::join(usable, ", ")));
}

}  // namespace perceptile
