// Fault: Part of the work: reduction tail dropped
// Caught by: rounding
// The blur leaves out the last of its 21 taps.
#include "../deform.cuh"

const perceptile_kernel perceptile_exported_kernel =
    describe<Deform, launch_deform<reference::blur_radius - 1>>("blur-tail-dropped",
                                                                {.supports = fits_shared_memory});
