// The real trainer, as both the worker and the testbed's own control run it.
#pragma once

#include "perceptile/device.hpp"
#include "testbed/worker/messages.hpp"

namespace perceptile::testbed {

Learned learn(const Lesson& lesson, const Device& device);
StepRace::Answer race_steps(const StepRace& race, const Device& device, const std::vector<Kernel>& kernels);

}  // namespace perceptile::testbed
