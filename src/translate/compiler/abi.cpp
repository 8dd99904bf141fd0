// Fits a translated reference loop to the kernel ABI. The loops take dense matrices, so padded ones pass
// through the workspace.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "reference/operations.hpp"
#include "translate/compiler/compiler.hpp"

namespace perceptile::translate {
namespace {

struct AbiOperation {
  perceptile_operation id;
  /// The reference's parameter types: i for an integer, f for a float, and in capitals a pointer to one.
  std::string_view kinds;
  std::string_view reference;
  std::string_view staged;  ///< how many elements the workspace may have to hold
  std::string_view body;    ///< with LAUNCH for the launcher's name, and SCRATCH for that argument

  [[nodiscard]] std::string_view name() const { return perceptile::reference::operations.at(id).name; }
};

constexpr auto abi_operations = std::to_array<AbiOperation>({
    {PERCEPTILE_LINEAR_FORWARD, "iiiFFFF", "(rows, inputs, outputs, input, weights, bias, z)",
     "rows * inputs + outputs * inputs + rows * outputs",
     R"(  float* input = staging.read(args.input, rows, inputs);
  float* weights = staging.read(args.weights, outputs, inputs);
  float* z = staging.place(args.z, rows, outputs);
  staging.note(LAUNCH(rows, inputs, outputs, input, weights, (float*)args.bias, z, SCRATCHstream));
  staging.write(args.z, z, rows, outputs);
  staging.copy({z, outputs}, args.output, rows, outputs, activation);
)"},
    {PERCEPTILE_LINEAR_BACKWARD, "iiiFFF", "(rows, inputs, outputs, delta, weights, gradient)",
     "rows * outputs + outputs * inputs + rows * inputs",
     R"(  float* delta = staging.read(args.delta, rows, outputs);
  float* weights = staging.read(args.weights, outputs, inputs);
  float* gradient = staging.place(args.gradient, rows, inputs);
  staging.note(LAUNCH(rows, inputs, outputs, delta, weights, gradient, SCRATCHstream));
  staging.write(args.gradient, gradient, rows, inputs);
)"},
    {PERCEPTILE_WEIGHT_UPDATE, "iiiffFFFF",
     "(rows, inputs, outputs, alpha, beta, delta, input, weights, bias)",
     "rows * outputs + rows * inputs + outputs * inputs",
     R"(  float* delta = staging.read(args.delta, rows, outputs);
  float* input = staging.read(args.input, rows, inputs);
  float* weights = args.beta == 0 ? staging.place(args.weights, outputs, inputs)
                                  : staging.read({args.weights.data, args.weights.ld}, outputs, inputs);
  staging.note(LAUNCH(rows, inputs, outputs, args.alpha, args.beta, delta, input, weights,
                      (float*)args.bias, SCRATCHstream));
  staging.write(args.weights, weights, outputs, inputs);
)"},
    {PERCEPTILE_ACTIVATION_FORWARD, "iiFF", "(count, activation, z, output)", "2 * rows * outputs",
     R"(  float* z = staging.read(args.z, rows, outputs);
  float* output = staging.place(args.output, rows, outputs);
  staging.note(LAUNCH(rows * outputs, activation, z, output, SCRATCHstream));
  staging.write(args.output, output, rows, outputs);
)"},
    {PERCEPTILE_ACTIVATION_BACKWARD, "iiFFF", "(count, activation, z, gradient, delta)", "3 * rows * outputs",
     R"(  float* z = staging.read(args.z, rows, outputs);
  float* gradient = staging.read(args.gradient, rows, outputs);
  float* delta = staging.place(args.delta, rows, outputs);
  staging.note(LAUNCH(rows * outputs, activation, z, gradient, delta, SCRATCHstream));
  staging.write(args.delta, delta, rows, outputs);
)"},
    {PERCEPTILE_LOSS, "iiiiffFIFF",
     "(rows, classes, kind, activation, smoothing, scale, z, labels, loss, delta)", "2 * rows * outputs",
     R"(  float* z = staging.read(args.z, rows, outputs);
  float* delta = staging.place(args.delta, rows, outputs);
  staging.note(LAUNCH(rows, outputs, variant, activation, args.smoothing, args.scale, z,
                      (int32_t*)args.labels, args.loss, delta, SCRATCHstream));
  staging.write(args.delta, delta, rows, outputs);
)"},
});

constexpr std::string_view descriptor_text = R"(
#include "perceptile/kernel_abi.h"
#include "reference/activation.hpp"

namespace descriptor {

constexpr int copy_threads = 256;
constexpr int64_t max_copy_blocks = 65536;
constexpr int64_t reserved_bytes = @RESERVED@;  // of the workspace, for the translation's own use

__global__ void copy_rows(perceptile_input from, perceptile_output to, int64_t rows, int64_t columns,
                          perceptile::Activation activation) {
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < rows * columns; i += stride) {
    const int64_t row = i / columns, column = i % columns;
    const float value = static_cast<const float*>(from.data)[row * from.ld + column];
    static_cast<float*>(to.data)[row * to.ld + column] = perceptile::reference::activate(activation, value).value;
  }
}

// The translated loops take dense matrices. One with padded rows gets a dense copy in the workspace.
struct Staging {
  float* free;
  cudaStream_t stream;
  cudaError_t error = cudaSuccess;

  void note(cudaError_t status) { error = error != cudaSuccess ? error : status; }

  void copy(perceptile_input from, perceptile_output to, int64_t rows, int64_t columns, int activation = 0) {
    const int64_t needed = (rows * columns - 1) / copy_threads + 1;
    const auto blocks = unsigned(needed < max_copy_blocks ? needed : max_copy_blocks);
    copy_rows<<<blocks, copy_threads, 0, stream>>>(from, to, rows, columns, perceptile::Activation(activation));
    note(cudaGetLastError());
  }

  float* place(perceptile_output matrix, int64_t rows, int64_t columns) {
    if (rows == 1 || matrix.ld == columns) return static_cast<float*>(matrix.data);
    free += rows * columns;
    return free - rows * columns;
  }

  float* read(perceptile_input matrix, int64_t rows, int64_t columns) {
    float* dense = place({const_cast<void*>(matrix.data), matrix.ld}, rows, columns);
    if (dense != matrix.data) copy(matrix, {dense, columns}, rows, columns);
    return dense;
  }

  void write(perceptile_output matrix, const float* dense, int64_t rows, int64_t columns) {
    if (dense != matrix.data) copy({dense, columns}, matrix, rows, columns);
  }
};

int64_t staged_elements(const perceptile_dims& dims) {
  const auto [rows, inputs, outputs, activation, variant] = dims;
  return @STAGED@;
}

int supports(const perceptile_dims* dims) { return staged_elements(*dims) <= @LARGEST@; }

int64_t workspace_bytes(const perceptile_dims* dims) {
  return reserved_bytes + staged_elements(*dims) * int64_t{sizeof(float)};
}

int launch(const void* arguments, void* workspace, void* handle) {
  const auto& args = *static_cast<const perceptile_@ARGUMENTS@_args*>(arguments);
  const auto [rows, inputs, outputs, activation, variant] = args.dims;
  const auto stream = static_cast<cudaStream_t>(handle);
  Staging staging{static_cast<float*>(workspace) + reserved_bytes / sizeof(float), stream};
@BODY@  return staging.error;
}

}  // namespace descriptor

extern "C" const perceptile_kernel perceptile_exported_kernel = {
    .abi_version = PERCEPTILE_ABI_VERSION,
    .operation = PERCEPTILE_@CONSTANT@,
    .storage = PERCEPTILE_FP32,
    .arithmetic = PERCEPTILE_FP32,
    .deterministic = @DETERMINISTIC@,
    .alignment = 4,
    .name = "@NAME@, translated",
    .supports = descriptor::supports,
    .workspace_bytes = descriptor::workspace_bytes,
    .launch = descriptor::launch,
};
)";

CXType as_number(CXType type) {
  return type.kind == CXType_Enum ? plain(clang_getEnumDeclIntegerType(clang_getTypeDeclaration(type)))
                                  : type;
}

char kind_of(const Parameter& parameter) {
  const CXTypeKind kind = as_number(parameter.type).kind;
  if (kind == CXType_Float) return parameter.is_pointer ? 'F' : 'f';
  if (parameter.is_pointer) return kind == CXType_Int ? 'I' : '?';
  const bool is_wide_enough = clang_Type_getSizeOf(parameter.type) >= 4;
  return kind >= CXType_Char_U && kind <= CXType_LongLong && is_wide_enough ? 'i' : '?';
}

}  // namespace

void add_abi_descriptor(Translation& translation, const Source& source, std::string_view operation) {
  const auto found = std::ranges::find(abi_operations, operation, &AbiOperation::name);
  if (found == abi_operations.end()) {
    std::string names;
    for (const AbiOperation& known : abi_operations) names += " " + std::string(known.name());
    throw Refusal(0, fmt::format("no function can stand for {}, only for:{}", operation, names));
  }
  std::string kinds;
  for (const Parameter& parameter : source.parameters()) kinds += kind_of(parameter);
  if (kinds != found->kinds || source.result().kind != CXType_Void) {
    throw Refusal(source.function(),
                  fmt::format("for {}, {} must return void and take {} in float, as in kernels/reference",
                              operation, source.name(), found->reference));
  }
  for (const char* word : {"read_back(", "StreamHeap"}) {
    if (translation.launcher.find(word) != std::string::npos)
      throw Refusal(source.function(), "its launcher would wait or allocate, which the ABI forbids");
  }
  const bool counts_in_64_bits = clang_Type_getSizeOf(source.parameters()[0].type) == 8;
  const bool has_atomics = translation.text().find("atomic") != std::string::npos;

  std::string text(descriptor_text);
  const auto fill = [&](std::string_view slot, std::string_view value) {
    text.replace(text.find(slot), slot.size(), value);
  };
  fill("@STAGED@", found->staged);
  fill("@LARGEST@", counts_in_64_bits ? "INT64_MAX / 4" : "INT32_MAX");
  std::string identifier(operation);
  std::ranges::replace(identifier, '-', '_');
  fill("@ARGUMENTS@", identifier);
  std::ranges::transform(identifier, identifier.begin(),
                         [](char c) { return c == '_' ? c : static_cast<char>(c - 'a' + 'A'); });
  fill("@CONSTANT@", identifier);
  fill("@DETERMINISTIC@", has_atomics ? "0" : "1");
  fill("@BODY@", found->body);
  fill("@NAME@", source.name());
  fill("LAUNCH", "::" + source.name() + (translation.needs_scratch ? "_enqueue" : "_launch"));
  fill("SCRATCH", translation.needs_scratch ? "workspace, " : "");
  fill("@RESERVED@", translation.needs_scratch ? source.name() + "_scratch_bytes" : "0");
  // Unless it is called, an inline launcher imports nothing, and a kernel of the ABI may not import an
  // allocator.
  if (translation.needs_scratch)
    translation.launcher.insert(translation.launcher.rfind("cudaError_t " + source.name() + "_launch("),
                                "inline ");
  translation.launcher += text;
}

}  // namespace perceptile::translate
