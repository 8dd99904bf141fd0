// The kernels that are part of this program.
#include <sstream>

#include "builtin.hpp"
#include "engine/cuda/gpu_machine.hpp"
#include "testbed/builtins.hpp"
#include "testbed/worker/gpu_parts.hpp"

namespace perceptile::testbed {

const perceptile_kernel* linked_kernel(const std::string& source) {
  if (const Builtin* own = find_builtin(source)) {
    if (own->storage == PERCEPTILE_FP32) return cuda::GpuMachine(nullptr).builtin().at(own->operation);
    return own->storage == PERCEPTILE_FP16 ? &builtin::product_fp16 : &builtin::product_bf16;
  }
  if (!source.starts_with("cublas:")) return nullptr;
  int operation = 0;
  int storage = 0;
  int arithmetic = 0;
  char colon = 0;
  std::istringstream(source.substr(source.find(':'))) >> colon >> operation >> colon >> storage >> colon >>
      arithmetic;
  return cublas_kernel(static_cast<perceptile_operation>(operation), static_cast<perceptile_type>(storage),
                       static_cast<perceptile_type>(arithmetic));
}

}  // namespace perceptile::testbed
