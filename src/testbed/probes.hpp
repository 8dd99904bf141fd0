// Which parts of a source have run on the shim.
#pragma once

#include "testbed/build/builder.hpp"
#include "testbed/worker/worker.hpp"

namespace perceptile::testbed {

using Probes = std::vector<Builder::Probe>;

/// Those of `probes` that no call has passed in this worker, which has loaded `shared_object`.
Probes unreached_in(Worker& worker, const std::string& shared_object, Probes probes);

/// The launches that only calls outside a kernel's terms reach. `within` is what rehearsals inside them leave
/// unreached, and `beyond` what is left after the others too.
Probes launches_beyond(Probes within, const Probes& beyond);

/// Takes those out. Kernels go too then, since a rehearsal does not show which one a launch starts.
Probes without_launches(Probes unreached, const Probes& launches);

/// Each as FILE:LINE, with the file as the user knows it. Our own headers count only if `with_ours`.
std::vector<std::string> lines_of(const Probes& probes, bool with_ours = false);

/// Names the launches and the kernels among them; empty if there are none.
std::string launches_among(const Probes& probes);

/// What the coverage gate says once every launch has run.
std::string coverage_detail(const std::vector<std::string>& unreached_lines);

}  // namespace perceptile::testbed
