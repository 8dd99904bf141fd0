// Views of Python's arrays. perceptile/_arrays.py holds all that depends on an array's library.
#pragma once

#include <nanobind/ndarray.h>

#include <cstddef>
#include <cstdint>
#include <string>

#include "binding.hpp"
#include "perceptile/error.hpp"
#include "perceptile/view.hpp"

namespace perceptile::python {

/// The module perceptile._arrays, which is never released.
inline nb::handle array_support;

/// A `Library` of perceptile/_arrays.py. Its fields are read by position, which is quicker than by name.
class Library {
 public:
  Library() = default;
  explicit Library(nb::handle array) {
    static const nb::handle library_of = nb::object(array_support.attr("library_of")).release();
    fields_ = library_of(array.type());
  }

  [[nodiscard]] bool is_known() const { return fields_.is_valid(); }

  [[nodiscard]] nb::object exported(nb::handle array) const {
    return field(0).is_none() ? nb::borrow(array) : field(0)(array);
  }
  [[nodiscard]] nb::object row_major(nb::handle array, nb::handle stream) const {
    return field(1)(array, stream);
  }
  /// An array of fp32 on that GPU, or on the host for -1.
  [[nodiscard]] nb::object empty(nb::handle shape, int gpu, nb::handle stream) const {
    return field(2)(shape, gpu, stream);
  }
  [[nodiscard]] nb::object current_stream(int gpu) const { return field(3)(gpu); }

 private:
  [[nodiscard]] nb::handle field(Py_ssize_t index) const { return PyTuple_GET_ITEM(fields_.ptr(), index); }

  nb::object fields_;
};

/// What an array of one dimension stands for.
enum class Vector : std::uint8_t { refused, column, row };

/// A view of an array, which it keeps alive.
class Matrix {
 public:
  Matrix() = default;

  /// Copies the array, on `stream`, only if it is not row-major.
  static Matrix input(const char* name, nb::handle array, Vector vector, nb::handle stream) {
    Matrix matrix(name, array);
    if (matrix.adopt<ReadOnly>(array, vector)) return matrix;
    if (matrix.adopt<ReadOnly>(matrix.library_.row_major(array, stream), vector)) return matrix;
    matrix.refuse(known_elements);
  }

  static Matrix output(const char* name, nb::handle array, Vector vector) {
    Matrix matrix(name, array);
    if (matrix.adopt<nb::ndarray<>>(array, vector)) return matrix;
    matrix.refuse("must be a writable array of floats, stored row by row");
  }

  [[nodiscard]] MatrixView view() const { return view_; }
  [[nodiscard]] const Library& library() const { return library_; }
  /// -1 on the host.
  [[nodiscard]] int gpu() const { return view_.memory == Memory::device ? tensor_.device_id() : -1; }

 private:
  using ReadOnly = nb::ndarray<nb::ro>;
  static constexpr const char* known_elements =
      "must hold float16, bfloat16, float32, float64, int32 or int64";

  Matrix(const char* name, nb::handle array) : name_(name), library_(array) {}

  [[noreturn]] void refuse(const char* rule) const {
    throw Error(nb::str("'{}' {}").format(name_, rule).c_str());
  }

  [[nodiscard]] Element element() const {
    using Code = nb::dlpack::dtype_code;
    const auto [code, bits, lanes] = tensor_.dtype();
    const auto kind = static_cast<Code>(code);
    if (lanes != 1) refuse(known_elements);
    if (kind == Code::Float && bits == 32) return Element::fp32;
    if (kind == Code::Bfloat && bits == 16) return Element::bf16;
    if (kind == Code::Float && bits == 16) return Element::fp16;
    if (kind == Code::Float && bits == 64) return Element::fp64;
    if (kind == Code::Int && bits == 32) return Element::int32;
    if (kind == Code::Int && bits == 64) return Element::int64;
    refuse(known_elements);
  }

  [[nodiscard]] Memory memory() const {
    const int type = tensor_.device_type();
    if (type == nb::device::cpu::value || type == nb::device::cuda_host::value) return Memory::host;
    if (type == nb::device::cuda::value || type == nb::device::cuda_managed::value) return Memory::device;
    refuse("is neither on the host nor on a CUDA device");
  }

  /// Whether the array can be viewed as it is.
  template <typename Tensor>
  bool adopt(nb::handle array, Vector vector) {
    Tensor tensor;
    if (!nb::try_cast(library_.exported(array), tensor, false)) return false;
    tensor_ = ReadOnly(tensor);
    const bool flat = tensor.ndim() == 1 && vector != Vector::refused;
    if (!flat && tensor.ndim() != 2)
      refuse(vector == Vector::refused ? "must have 2 dimensions, rows and columns"
                                       : "must have 1 or 2 dimensions");

    const bool has_rows = !flat || vector == Vector::column;
    const bool has_columns = !flat || vector == Vector::row;
    const std::size_t last = tensor.ndim() - 1;
    const std::int64_t rows = has_rows ? static_cast<std::int64_t>(tensor.shape(0)) : 1;
    const std::int64_t columns = has_columns ? static_cast<std::int64_t>(tensor.shape(last)) : 1;
    // Libraries give any stride to a dimension of fewer than two elements.
    view_ = {.data = const_cast<void*>(tensor_.data()),
             .rows = rows,
             .columns = columns,
             .stride = rows > 1 ? tensor.stride(0) : columns,
             .element = element(),
             .memory = memory()};
    return rows == 0 || columns == 0 ||
           (view_.stride >= columns && (columns == 1 || tensor.stride(last) == 1));
  }

  const char* name_ = "";
  Library library_;
  ReadOnly tensor_;
  MatrixView view_;
};

}  // namespace perceptile::python
