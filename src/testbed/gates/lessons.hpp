// Nets and batches on which the trainer uses a kernel.
#pragma once

#include "perceptile/recipe.hpp"
#include "testbed/trial.hpp"

namespace perceptile::testbed::gates {

/// `count` images from `first` on.
Lesson lesson_of(const Trial& trial, const Recipe& recipe, std::size_t first, std::size_t count);

/// The first recipe with this batch size in which the trainer gives the kernel a call. It tries `layers` on
/// the grid, then sizes in multiples of 64, each with every activation and loss.
std::optional<Recipe> recipe_for(Trial& trial, int grid, const std::vector<int>& layers, int batch);

}  // namespace perceptile::testbed::gates
