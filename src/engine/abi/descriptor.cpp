#include "engine/abi/descriptor.hpp"

#include <bit>
#include <string>

#include "perceptile/error.hpp"

namespace perceptile::abi {

void check_descriptor(const perceptile_kernel& kernel) {
  const auto require = [](bool holds, const char* field, std::int32_t value, const std::string& rule) {
    if (holds) return;
    throw Error(std::string("the kernel's ") + field + " must be " + rule + ", not " + std::to_string(value));
  };
  const auto require_set = [](bool set, const char* field) {
    if (!set) throw Error(std::string("the kernel's descriptor has no '") + field + "'");
  };
  const bool known_layout =
      kernel.abi_version == PERCEPTILE_ABI_VERSION || kernel.abi_version == PERCEPTILE_DEFORM_ABI_VERSION;
  const int version = known_layout ? PERCEPTILE_ABI_VERSION_OF(kernel.operation) : PERCEPTILE_ABI_VERSION;
  if (kernel.abi_version < version && known_layout) {
    throw Error(std::string("the deformation kernel '") + (kernel.name != nullptr ? kernel.name : "") +
                "' is written for the old formulas, which resized and then warped. It must look each pixel "
                "up once, and declare PERCEPTILE_DEFORM_ABI_VERSION; CHANGELOG.md says how to upgrade it");
  }
  require(kernel.abi_version == version, "ABI version", kernel.abi_version, std::to_string(version));
  require(kernel.operation >= 0 && kernel.operation < operation_count, "operation", kernel.operation,
          "a perceptile_operation");
  require(kernel.storage == PERCEPTILE_FP32 || kernel.storage == PERCEPTILE_FP16 ||
              kernel.storage == PERCEPTILE_BF16,
          "storage", kernel.storage, "PERCEPTILE_FP32, PERCEPTILE_FP16 or PERCEPTILE_BF16");
  require(kernel.arithmetic >= PERCEPTILE_FP32 && kernel.arithmetic <= PERCEPTILE_BF16, "arithmetic",
          kernel.arithmetic, "PERCEPTILE_FP32, PERCEPTILE_TF32, PERCEPTILE_FP16 or PERCEPTILE_BF16");
  require(std::has_single_bit(static_cast<unsigned>(kernel.alignment)) && kernel.alignment > 0 &&
              kernel.alignment <= max_alignment,
          "alignment", kernel.alignment, "a power of two up to " + std::to_string(max_alignment));
  require((kernel.activations & ~reference::every_activation) == 0, "activations",
          static_cast<std::int32_t>(kernel.activations),
          "a bit for each perceptile_activation that it computes");
  require(kernel.omissions < 2 * PERCEPTILE_NO_IN_PLACE, "omissions",
          static_cast<std::int32_t>(kernel.omissions), "made of perceptile_omission");
  require_set(kernel.supports != nullptr, "supports");
  require_set(kernel.workspace_bytes != nullptr, "workspace_bytes");
  require_set(kernel.launch != nullptr, "launch");
  require_set(kernel.name != nullptr && *kernel.name != '\0', "name");
}

}  // namespace perceptile::abi
