// The real trainer, as a worker runs it with a kernel, and as the training gate runs it for its control.
#pragma once

#include "perceptile/device.hpp"
#include "testbed/worker/messages.hpp"

namespace perceptile::testbed {

TrainingResult run_training(const TrainingJob& job, const Device& device);
StepBenchmark::Answer time_training_steps(const StepBenchmark& benchmark, const Device& device,
                                          const std::vector<Kernel>& kernels);

}  // namespace perceptile::testbed
