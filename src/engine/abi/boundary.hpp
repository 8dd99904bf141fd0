// The trainer's matrices are fp32 and lie wherever they fall. A kernel gets them as they are if that meets
// its storage type, alignment and pitch, and otherwise gets copies.
#pragma once

#include <type_traits>
#include <vector>

#include "engine/abi/machine.hpp"

namespace perceptile::abi {

using reference::Access;

class Boundary {
 public:
  explicit Boundary(const Machine& machine) : machine_(machine) {}

  /// Starts a call, and returns its workspace. A dry run copies nothing, but makes all the room that such a
  /// call can need, so that the real one can be recorded in a graph.
  void* open(const perceptile_kernel& kernel, const perceptile_dims& dims, bool dry_run);

  // Each of these points its argument at what the kernel is to get.
  void matrix(perceptile_input& matrix, Shape shape) {
    matrix.data = pass(matrix.data, matrix.ld, shape, kernel_->storage, Access::read);
  }
  void matrix(perceptile_output& matrix, Shape shape, Access access = Access::write) {
    matrix.data = pass(matrix.data, matrix.ld, shape, kernel_->storage, access);
  }
  /// One that is not passed as void has a 32-bit type of its own, which it keeps.
  template <typename Element>
  void vector(Element*& data, std::int64_t count, Access access) {
    std::int64_t ld = 0;
    const std::int32_t storage = std::is_void_v<Element> ? kernel_->storage : PERCEPTILE_FP32;
    data = static_cast<Element*>(pass(data, ld, {1, count}, storage, access));
  }

  /// Copies back what the kernel has written to copies.
  void close();

  /// Counts the times that memory has moved.
  [[nodiscard]] std::int64_t reallocations() const { return reallocations_; }

 private:
  struct Scratch {
    std::shared_ptr<void> memory;
    std::int64_t bytes = 0;
  };

  struct Result {
    perceptile_input copy;
    std::int32_t storage;
    perceptile_output original;
    Shape shape;
  };

  void* pass(const void* data, std::int64_t& ld, Shape shape, std::int32_t storage, Access access);
  void* next_buffer(std::int64_t bytes);

  const Machine& machine_;
  std::vector<Scratch> buffers_;  ///< calls run one after another, so they all share these
  std::int64_t reallocations_ = 0;

  const perceptile_kernel* kernel_ = nullptr;
  bool dry_run_ = false;
  std::size_t buffers_taken_ = 0;
  std::vector<Result> results_;
};

}  // namespace perceptile::abi
