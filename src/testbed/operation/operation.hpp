// How each operation of reference/operations.hpp is tested: its inputs, its oracle, its error bounds, its
// sizes and its built-in kernels. The testbed and the library's tests read this. A new operation gets a file
// here, and a place in operation.cpp.
#pragma once

#include <cstring>
#include <functional>
#include <utility>

#include "reference/operations.hpp"
#include "testbed/operation/values.hpp"

namespace perceptile::testbed {

/// One call: the arguments, less their pointers and leading dimensions, and the arrays that those are for.
struct Problem {
  Case source;
  Precision precision;
  std::vector<std::byte> args;
  std::vector<Tensor> tensors;
  /// Of a large result, the oracle may work out only every so many rows.
  std::int64_t stride = 1;
  bool omits_z;  ///< as the kernel has declared

  template <typename Args>
  Problem(const Case& test_case, const Generator& generator, const Args& typed, std::vector<Tensor> arrays)
      : source(test_case),
        precision(generator.precision()),
        args(sizeof typed),
        tensors(std::move(arrays)),
        omits_z(reference::omits(generator.claims().omissions, PERCEPTILE_NO_Z)) {
    std::memcpy(args.data(), &typed, sizeof typed);
  }

  template <typename Args>
  [[nodiscard]] Args typed() const {
    Args result{};
    std::memcpy(&result, args.data(), sizeof result);
    return result;
  }

  /// What one call must read and write.
  [[nodiscard]] double bytes() const;
  /// Sizes the expectations of `results`, which have the same rows, and calls `compute(row, place)` for each
  /// row that is wanted, on several threads. `place` counts those rows.
  void each_row(std::initializer_list<Tensor*> results,
                const std::function<void(std::int64_t, std::int64_t)>& compute) const;
};

/// A choice of `perceptile_dims`'s last two fields.
struct Variant {
  std::string_view name;
  std::int32_t activation = 0;
  std::int32_t variant = 0;
  bool exact = false;  ///< `Values::integers` leaves no room for rounding in any result
};

/// A scalar of an operation's arguments.
struct Setting {
  std::string_view name;
  std::vector<float> usual{};    ///< the cases take these in turn,
  std::vector<float> whole{};    ///< or these with `Values::integers`
  std::vector<float> corners{};  ///< exact too, but they make a case too easy to stand for its size
  std::vector<float>
      near{};  ///< as training has them: so near to 0 or 1 that a kernel may take them for that
  float least = -1000, most = 1000;  ///< that a user may choose
  std::vector<std::string_view>
      words{};  ///< in place of all those, for a choice; its value is a word's place
};

/// A kernel of the library, which can be verified by name.
struct Builtin {
  std::string_view descriptor;  ///< in kernels/builtin.hpp
  std::string_view source{};    ///< under kernels/, if the host shim can run it
  Type storage = Type::fp32;
};

struct Operation {
  perceptile_operation id;
  std::string_view name = reference::operations.at(id).name;
  std::string_view summary;
  std::vector<Variant> variants;
  std::vector<std::string_view> variant_words{};  ///< for each value of `dims.variant`
  std::vector<Setting> settings{};
  std::vector<perceptile_dims> timed;
  std::vector<Builtin> builtins;  ///< the first is fp32
  /// Draws a case's inputs.
  Problem (*make_inputs)(const Case&, Generator&);
  /// Works out what is expected of each result, by the reference loops in double.
  void (*oracle)(Problem&);
  double (*flops)(const perceptile_dims&);
  bool uses_inputs = true;  ///< whether `dims.inputs` means anything to it
  bool is_product = false;
  bool works_in_place = false;

  /// These many turns pair the values of the first two settings in every way.
  static constexpr int turns = 9;
  /// The turn picks the settings and the operand.
  [[nodiscard]] Case case_of(const perceptile_dims& dims, Values values, Spacing spacing, int turn) const;
  [[nodiscard]] bool has_corner(const Case& test_case) const;
  /// The arguments and the shapes of the operands, with no values. It costs the same for any size.
  [[nodiscard]] Problem outline(const Case& test_case, const Claims& claims = {}) const;
  [[nodiscard]] std::vector<std::string> operands() const;
  /// Runs the oracle, and allows for inputs that are not finite.
  void compute_expected(Problem& problem) const;
  [[nodiscard]] bool has_activation() const { return reference::operations.at(id).has_activation; }

  /// As in "builtin:gemm" and "builtin:gemm-fp16".
  [[nodiscard]] std::string name_of(const Builtin& builtin) const;
  /// As in "64 x 128 x 10, relu".
  [[nodiscard]] std::string describe(const perceptile_dims& dims) const;
  [[nodiscard]] const Variant* variant_of(const perceptile_dims& dims) const;
  /// Throws an Error if the sizes are not this operation's, or are too large for the oracle.
  void require_testable(const perceptile_dims& dims) const;
};

/// In the order of `perceptile_operation`.
const std::vector<Operation>& operations();
const Operation& operation_named(std::string_view name);
/// By the name that `Operation::name_of` gives. Both are null if there is none.
std::pair<const Operation*, const Builtin*> find_builtin(std::string_view name);

namespace declared {
Operation linear_forward();
Operation linear_backward();
Operation weight_update();
Operation activation_forward();
Operation activation_backward();
Operation loss();
Operation deform();
Operation gemm();

/// One for each activation.
std::vector<Variant> activation_variants();

inline Tensor matrix(std::string name, Tensor::Role role, const Generator& generator, std::int64_t rows,
                     std::int64_t cols, std::size_t pointer_at) {
  return {.name = std::move(name),
          .role = role,
          .type = generator.precision().storage,
          .rows = rows,
          .cols = cols,
          .pointer_at = pointer_at,
          .has_ld = true};
}

inline Tensor vector(std::string name, Tensor::Role role, Type type, std::int64_t size,
                     std::size_t pointer_at) {
  return {.name = std::move(name), .role = role, .type = type, .cols = size, .pointer_at = pointer_at};
}

inline std::vector<double> row_of(const Tensor& tensor, std::int64_t row) {
  const auto first = tensor.values.begin() + row * tensor.cols;
  return {first, first + tensor.cols};
}
}  // namespace declared

}  // namespace perceptile::testbed
