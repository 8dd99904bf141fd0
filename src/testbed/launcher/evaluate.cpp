// The worker's side of a reference. Each array has a range of addresses to itself, and gets its values as the
// reference reaches for them, so one run finds both the lengths and the results.
#include <algorithm>
#include <cfenv>
#include <cmath>
#include <csetjmp>
#include <utility>

#include "testbed/function/mapping.hpp"
#include "testbed/launcher/messages.hpp"

namespace perceptile::testbed::launcher {
namespace {

constexpr unsigned range_bits = 37;  ///< as in harness/reference.inc
constexpr std::size_t max_array_bytes = std::size_t{1} << 30U;

class Evaluation;
Evaluation* evaluation = nullptr;

class Evaluation {
 public:
  Evaluation(const Evaluate& question, perceptile_reference_table& table)
      : question_(question), table_(table) {
    static const std::shared_ptr<std::byte> space =
        function::map_zeros((max_parameters + 2) << range_bits, PROT_NONE);
    // A negative index into the first array must land in a range too, so there is one before it.
    table.space = reinterpret_cast<char*>(space.get());
    table.accesses = 0;
    table.max_accesses =
        question.perturbation.rounds_at_random ? 0 : question.max_accesses;  // 0 calls `grow` each time
    table.overflows = 0;
    std::ranges::fill(table.filled, 0);
    table.grow = [](unsigned long range, unsigned long bytes) { evaluation->grow(range - 1, bytes); };
    evaluation = this;
    found_.arrays.resize(question.arguments.size());
    for (std::size_t i = 0; i < question.arguments.size(); ++i) {
      const Argument& argument = question.arguments[i];
      const double value = question.perturbation.share == 1 ? moved(i, 0, argument.value) : argument.value;
      const bool has_array = argument.is_array && !argument.is_null;
      slots_.push_back({static_cast<long long>(function::clamped(Scalar::i64, value)), value,
                        has_array ? start_of(i) : nullptr});
      if (has_array && mprotect(start_of(i), max_array_bytes, PROT_READ | PROT_WRITE) != 0)
        throw DeviceFault(Failure::machine, "it has no memory for the reference's arrays");
    }
  }

  Evaluation(const Evaluation&) = delete;
  Evaluation& operator=(const Evaluation&) = delete;
  ~Evaluation() { std::fesetround(FE_TONEAREST); }

  Evaluated run() && {
    if (sigsetjmp(exit_, 0) != 0)
      return {fault_};  // NOLINT(modernize-avoid-setjmp-longjmp): it leaves C's frames
    for (std::size_t i = 0; i < slots_.size(); ++i) grow(i, question_.arguments[i].least * element_bytes(i));
    std::feclearexcept(FE_ALL_EXCEPT);
    table_.call(slots_.data());
    found_.is_finite = std::fetestexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO) == 0;
    found_.accesses = static_cast<std::int64_t>(table_.accesses);
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      const std::size_t bytes = element_bytes(i);
      std::vector<double>& after = found_.arrays[i].after;
      after.resize(table_.filled[i + 1] / bytes);
      for (std::size_t at = 0; at < after.size(); ++at)
        after[at] = static_cast<double>(load(question_.arguments[i].in_reference, start_of(i) + at * bytes));
      if (table_.overflows != 0 &&
          !std::ranges::all_of(after, [](double value) { return std::isfinite(value); }))
        found_.is_finite = false;
    }
    return std::move(found_);
  }

 private:
  [[nodiscard]] std::byte* start_of(std::size_t array) const {
    return reinterpret_cast<std::byte*>(table_.space) + ((array + 1) << range_bits);
  }
  [[nodiscard]] std::size_t element_bytes(std::size_t array) const {
    return size_of(question_.arguments[array].in_reference);
  }

  [[nodiscard]] double moved(std::size_t array, std::int64_t index, double value) const {
    const auto [seed, size, share, rounds_at_random] = question_.perturbation;
    if (share == 0 || !is_real(question_.arguments[array].in_reference)) return value;
    const std::uint64_t bits = function::scramble(seed * (max_parameters + 1) + array, index);
    const bool moves = static_cast<double>(bits >> 32U) * 0x1p-32 < share;
    return moves ? value * (1 + size * (static_cast<double>(bits & UINT32_MAX) * 0x1p-31 - 1)) : value;
  }

  [[noreturn]] void stop(const char* fault) {
    fault_ = fault;
    siglongjmp(exit_, 1);  // NOLINT(modernize-avoid-setjmp-longjmp)
  }

  void grow(std::size_t array, std::size_t bytes) {
    if (std::cmp_greater(table_.accesses, question_.max_accesses)) stop("takes too long");
    if (question_.perturbation.rounds_at_random) std::fesetround(FE_TONEAREST);
    if (bytes > std::size_t{1} << (range_bits - 1)) stop("indexes an array before its start");
    if (bytes > max_array_bytes) stop("needs an array of over 2^27 elements");
    const Argument& argument = question_.arguments[array];
    const std::size_t size = element_bytes(array);
    for (unsigned long& filled = table_.filled[array + 1]; filled < bytes; filled += size) {
      const auto index = static_cast<std::int64_t>(filled / size);
      const double value = stored_as(argument.stored, argument.fill.at(index, argument.stored));
      store(argument.in_reference, start_of(array) + filled, moved(array, index, value));
      if (question_.perturbation.share == 0) found_.arrays[array].before.push_back(value);
    }
    if (question_.perturbation.rounds_at_random)
      std::fesetround(
          function::scramble(question_.perturbation.seed, static_cast<std::int64_t>(table_.accesses)) % 2 == 0
              ? FE_UPWARD
              : FE_DOWNWARD);
  }

  const Evaluate& question_;
  perceptile_reference_table& table_;
  std::vector<perceptile_slot> slots_;
  Evaluated found_;
  const char* fault_ = "";
  sigjmp_buf exit_{};
};

}  // namespace

double stored_as(Scalar scalar, double value) {
  if (scalar == Scalar::f32) return static_cast<float>(value);
  std::array<std::byte, sizeof(double)> bytes{};
  store(scalar, bytes.data(), value);
  return static_cast<double>(load(scalar, bytes.data()));
}

Evaluated evaluate(const Evaluate& question) {
  [[maybe_unused]] static const bool is_silent = function::silence_output();
  auto& table = *static_cast<perceptile_reference_table*>(
      function::load_symbol(question.shared_object, "perceptile_reference"));
  if (!question.arguments.empty()) return Evaluation(question, table).run();
  Evaluated loaded;
  for (const int* kind = table.kinds; *kind >= 0; ++kind) loaded.kinds.push_back(*kind);
  return loaded;
}

}  // namespace perceptile::testbed::launcher
