// What a worker can find out about a kernel on the host shim, without running all of it.
#pragma once

#include "testbed/worker/device.hpp"

namespace perceptile::testbed {

class ShimProbe {
 public:
  /// `kernel` has been loaded from `shared_object`.
  ShimProbe(const std::string& shared_object, const Kernel& kernel);

  Rehearsal::Answer rehearse(Rehearsal& question) const;
  HugeCall::Answer call(HugeCall& question) const;

 private:
  [[nodiscard]] HugeCall::Answer call_in_child(HugeCall& question) const;

  const perceptile_kernel& kernel_;
  const perceptile_shim_control* shim_;
};

ReadProbes::Answer read_probes(const ReadProbes& question);

}  // namespace perceptile::testbed
