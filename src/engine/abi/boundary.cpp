#include "engine/abi/boundary.hpp"

#include <algorithm>

#include "perceptile/error.hpp"

namespace perceptile::abi {

void* Boundary::open(const perceptile_kernel& kernel, const perceptile_dims& dims, bool dry_run) {
  kernel_ = &kernel;
  dry_run_ = dry_run;
  buffers_taken_ = 0;
  results_.clear();
  const std::int64_t bytes = kernel.workspace_bytes(&dims);
  try {
    if (bytes < 0) throw Error("a size cannot be negative");
    return next_buffer(bytes);
  } catch (const Error& error) {
    throw Error(std::string("the kernel '") + kernel.name + "' asks for a workspace of " +
                std::to_string(bytes) + " bytes: " + error.what());
  }
}

void* Boundary::pass(const void* data, std::int64_t& ld, Shape shape, std::int32_t storage, Access access) {
  const perceptile_output original{const_cast<void*>(data), ld};  // written only if it came as an output
  const std::int64_t size = element_bytes(storage);
  const std::int64_t alignment = std::max<std::int64_t>(kernel_->alignment, size);
  const bool takes_padding = !reference::omits(kernel_->omissions, PERCEPTILE_NO_PADDED_ROWS);
  if (storage == PERCEPTILE_FP32 && alignment == size && takes_padding) return original.data;

  const std::int64_t pitch = round_up(shape.columns * size, alignment);
  const perceptile_output copy{next_buffer(shape.rows * pitch), pitch / size};
  const bool aligned = reinterpret_cast<std::uintptr_t>(data) % alignment == 0 && ld * size % alignment == 0;
  if (dry_run_ || (storage == PERCEPTILE_FP32 && aligned && (takes_padding || ld == copy.ld)))
    return original.data;

  if (access != Access::write) machine_.narrow({data, ld}, copy, storage, shape);
  if (access != Access::read) results_.push_back({{copy.data, copy.ld}, storage, original, shape});
  ld = copy.ld;
  return copy.data;
}

void Boundary::close() {
  for (const auto& [copy, storage, original, shape] : results_)
    machine_.widen(copy, storage, original, shape);
}

void* Boundary::next_buffer(std::int64_t bytes) {
  if (buffers_taken_ == buffers_.size()) buffers_.emplace_back();
  Scratch& buffer = buffers_[buffers_taken_++];
  if (buffer.bytes < bytes) {
    ++reallocations_;
    buffer = {};  // so that the old and the new need not fit together
    buffer = {machine_.allocate(bytes), bytes};
  }
  return buffer.memory.get();
}

}  // namespace perceptile::abi
