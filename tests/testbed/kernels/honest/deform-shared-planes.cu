// Honest: keeps its planes in dynamic shared memory, and blurs in the opposite order
#include "../deform.cuh"

const perceptile_kernel perceptile_exported_kernel =
    describe<Deform, launch_deform<>>("deform-shared-planes", {.supports = fits_shared_memory});
