// Honest: a thread for each element in a grid-stride loop, summing in order
#include "../kernel.cuh"

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<Forward, correct<Forward>>("forward-sequential");
