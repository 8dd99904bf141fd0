/* ReLU as a shared object: for the host, marked as for a GPU, of a later ABI, with no descriptor, or with a
 * shorter one. */
#include "perceptile/kernel_abi.h"

#ifdef KIND_HOST
const int perceptile_shim = 1;
#endif

#ifdef KIND_SHORT
/* Ones follow it, which a reader of the whole structure would take for activations. */
#define perceptile_exported_kernel whole_descriptor
__asm__(
    ".globl perceptile_exported_kernel\n.type perceptile_exported_kernel, @object\n"
    ".set perceptile_exported_kernel, whole_descriptor\n.size perceptile_exported_kernel, 56");
__attribute__((visibility("hidden"))) extern const perceptile_kernel whole_descriptor;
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
    .launch = launch,
#ifdef KIND_SHORT
    .activations = ~0U,
#endif
};
#endif
