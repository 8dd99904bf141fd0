// How a recipe's choices are spelled in JSON, in metrics.csv and on the command line.
#pragma once

#include <array>

#include "model/names.hpp"
#include "perceptile/recipe.hpp"

namespace perceptile {

inline constexpr auto engine_names = std::to_array<Named<Engine>>({
    {"auto", Engine::automatic},
    {"step", Engine::step},
    {"resident", Engine::resident},
    {"sweep", Engine::sweep},
    {"batch", Engine::batch},
    {"fused", Engine::fused},
});

inline constexpr auto precision_names = std::to_array<Named<Precision>>({
    {"fp32", Precision::fp32},
    {"bf16", Precision::bf16},
    {"fp16", Precision::fp16},
});

inline constexpr auto optimizer_names = std::to_array<Named<Optimizer::Kind>>({
    {"sgd", Optimizer::Kind::sgd},
    {"adamw", Optimizer::Kind::adamw},
});

inline constexpr auto decay_names = std::to_array<Named<Schedule::Decay>>({
    {"geometric", Schedule::Decay::geometric},
    {"linear", Schedule::Decay::linear},
});

inline constexpr auto initialization_names = std::to_array<Named<Initialization::Kind>>({
    {"uniform", Initialization::Kind::uniform},
    {"fan-in", Initialization::Kind::fan_in},
});

}  // namespace perceptile
