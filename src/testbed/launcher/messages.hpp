// What a worker is asked about a reference, and about a launcher's speed.
#pragma once

#include "testbed/function/messages.hpp"

namespace perceptile::testbed::launcher {

using function::Scalar;

/// A reference's object keeps its arrays in a table of this size.
inline constexpr std::size_t max_parameters = 63;

/// The nearest value that the type has.
double stored_as(Scalar scalar, double value);

/// One of the reference's arguments.
struct Argument {
  bool is_array = false;
  Scalar in_reference = Scalar::f64;
  Scalar stored = Scalar::f64;  ///< as the launcher takes it
  double value = 0;             ///< of a scalar
  function::Fill fill{};
  bool is_null = false;
  std::int64_t least = 0;  ///< elements, whether or not the reference touches them

  auto fields() { return std::tie(is_array, in_reference, stored, value, fill, is_null, least); }
};

/// Moves some of the real inputs, each by up to `size` times itself.
struct Perturbation {
  std::uint64_t seed = 0;
  double size = 0;
  double share = 0;  ///< of the arrays' elements; with 1, the scalars move too
  bool rounds_at_random = false;
};

struct Evaluated {
  struct Array {
    std::vector<double> before, after;  ///< as far as the reference has touched it

    auto fields() { return std::tie(before, after); }
  };

  std::string fault{};    ///< why this input is of no use
  bool is_finite = true;  ///< no operation made a NaN or overflowed, nor did an exponential spoil a result
  std::int64_t accesses = 0;
  std::vector<Array> arrays{};  ///< one for each argument
  std::vector<int> kinds{};     ///< of the parameters and the result, as `perceptile_kind`

  auto fields() { return std::tie(fault, is_finite, accesses, arrays, kinds); }
};

/// Runs the reference on arrays that grow as it reads them. With no arguments, it only loads it.
struct Evaluate {
  static constexpr Request request = Request::evaluate;
  using Answer = Evaluated;

  std::string shared_object;
  std::vector<Argument> arguments{};
  std::int64_t max_accesses = 0;
  Perturbation perturbation{};  ///< if it moves anything, the answer has no `before`

  auto fields() { return std::tie(shared_object, arguments, max_accesses, perturbation); }
};

struct Times {
  std::vector<std::vector<double>> cold, warm;  ///< as `speed_of` takes them
  std::vector<Bytes> images;  ///< at the end of the last time that the first launcher was timed cold

  auto fields() { return std::tie(cold, warm, images); }
};

/// Times launchers in shuffled turns on the same buffers, beside a copy. With only one, the copy is its
/// baseline.
struct Time {
  static constexpr Request request = Request::time_launchers;
  using Answer = Times;
  struct Contender {
    std::string shared_object;
    std::vector<function::Operand> operands;
    bool takes_stream = false;

    auto fields() { return std::tie(shared_object, operands, takes_stream); }
  };

  std::vector<Contender> contenders;
  std::vector<function::Buffer> buffers;
  std::int64_t bytes = 0;  ///< that a call must move
  int warm_calls = 2;
  std::uint64_t seed = 0;

  auto fields() { return std::tie(contenders, buffers, bytes, warm_calls, seed); }
};

/// These are the worker's side.
Evaluated evaluate(const Evaluate& question);
Times time(Time& question, int gpu);

}  // namespace perceptile::testbed::launcher
