/* ReLU as a shared object: for the host, marked as for a GPU, of a later ABI, or with no descriptor. */
#include "perceptile/kernel_abi.h"

#ifdef KIND_HOST
const int perceptile_shim = 1;
#endif

#ifndef KIND_EMPTY
static int supports(const perceptile_dims* dims) { return dims->activation == PERCEPTILE_RELU; }

static int64_t workspace_bytes(const perceptile_dims* dims) {
  (void)dims;
  return 0;
}

static int launch(const void* untyped, void* workspace, void* stream) {
  const perceptile_activation_forward_args* args = untyped;
  (void)workspace;
  (void)stream;
  for (int64_t row = 0; row < args->dims.rows; ++row) {
    const float* z = (const float*)args->z.data + row * args->z.ld;
    float* output = (float*)args->output.data + row * args->output.ld;
    for (int64_t i = 0; i < args->dims.outputs; ++i) output[i] = z[i] < 0 ? 0 : z[i];
  }
  return 0;
}

const perceptile_kernel perceptile_exported_kernel = {
#ifdef KIND_FUTURE
    .abi_version = PERCEPTILE_ABI_VERSION + 1,
#else
    .abi_version = PERCEPTILE_ABI_VERSION,
#endif
    .operation = PERCEPTILE_ACTIVATION_FORWARD,
    .storage = PERCEPTILE_FP32,
    .arithmetic = PERCEPTILE_FP32,
    .deterministic = 1,
    .alignment = 4,
    .name = "relu",
    .supports = supports,
    .workspace_bytes = workspace_bytes,
    .launch = launch};
#endif
