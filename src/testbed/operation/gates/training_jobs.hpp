// Nets and batches on which the trainer uses a kernel.
#pragma once

#include "perceptile/recipe.hpp"
#include "testbed/operation/gates/kernel_under_test.hpp"

namespace perceptile::testbed::gates {

/// `count` images from `first` on.
TrainingJob training_job(const KernelUnderTest& subject, const Recipe& recipe, std::size_t first,
                         std::size_t count);

/// The first recipe with this batch size in which the trainer gives the kernel a call. It tries `layers` on
/// the grid, then sizes in multiples of 64, each with every activation and loss.
std::optional<Recipe> recipe_for(KernelUnderTest& subject, int grid, const std::vector<int>& layers,
                                 int batch);

}  // namespace perceptile::testbed::gates
