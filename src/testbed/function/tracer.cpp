// The worker's side of the oracle. Each array lies in the middle of its own range of addresses, and an
// element gets its value when it is first touched, so one run both finds the extents and computes the
// results.
#include <alloca.h>
#include <malloc.h>

#include <algorithm>
#include <array>
#include <cfenv>
#include <cmath>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <limits>
#include <span>
#include <utility>

#include "testbed/function/harness/interface.h"
#include "testbed/function/mapping.hpp"
#include "testbed/function/messages.hpp"
#include "testbed/function/watched_heap.hpp"

namespace perceptile::testbed::function {
namespace {

/// Any 32-bit index stays within an array's range.
constexpr std::size_t address_range_bytes = std::size_t{1} << 37U;
/// By how many units in the last place a perturbed input, and a perturbed result of <math.h>, may be off.
constexpr double input_units = 4, library_units = 2;

enum Mark : std::uint8_t { has_value = 1, was_read = 2, was_written = 4 };

double signed_unit(std::uint64_t bits) { return static_cast<double>(bits >> 11U) * 0x1p-52 - 1; }

double perturbed(Scalar scalar, double value, std::uint64_t bits) {
  if (!is_real(scalar) || value == std::trunc(value)) return value;
  return value * (1 + input_units * signed_unit(bits) * (scalar == Scalar::f32 ? 0x1p-23 : 0x1p-52));
}

struct UnboundedArray {
  const Parameter* parameter = nullptr;
  const Fill* fill = nullptr;
  std::byte* origin = nullptr;
  std::shared_ptr<std::byte> mark_memory;
  std::uint8_t* marks = nullptr;  ///< indexed like the elements
  std::int64_t first = 0, end = 0;

  void write_value(std::int64_t element, std::byte* to, std::uint64_t perturbation) const {
    std::int64_t index = element * std::ssize(parameter->members);
    for (const Field& member : parameter->members) {
      const double value = fill->at(index++, member.scalar);
      // Values that were chosen to meet a threshold stay on it.
      const bool stays = perturbation == 0 || std::ranges::count(fill->values, value) > 0;
      store(member.scalar, to + member.offset,
            stays ? value : perturbed(member.scalar, value, scramble(perturbation + fill->seed, index)));
    }
  }

  void initialise(std::int64_t element, std::uint64_t perturbation) const {
    write_value(element, origin + element * parameter->bytes, perturbation);
    marks[element] = has_value;
  }
};

class Tracer;
Tracer* tracer = nullptr;

class Tracer {
 public:
  Tracer(const Trace& question, const std::vector<Extent>& initial)
      : question_(question),
        space_(map_zeros(address_range_bytes * (question.parameters.size() + 1), PROT_NONE)),
        heap_(space_.get() + address_range_bytes * question.parameters.size(), address_range_bytes),
        arrays_(question.parameters.size()),
        slots_(question.parameters.size()) {
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      const Argument& argument = question.arguments[i];
      const Parameter& parameter = question.parameters[i];
      if (!parameter.is_array) {
        double value = clamped(parameter.scalar(), argument.value);
        if (question.perturbation != 0) value = perturbed(parameter.scalar(), value, next_bits());
        slots_[i] = {static_cast<long long>(clamped(Scalar::i64, value)), value, nullptr};
      } else if (argument.within >= 0) {
        slots_[i].pointer = origin_of(argument.within) + argument.shift * parameter.bytes;
      } else if (!argument.is_null) {
        open(i, initial.empty() ? Extent{} : initial[i]);
      }
    }
  }

  /// `junk` is what the function finds in variables and heap blocks that it has not set.
  Traced run(unsigned char junk) {
    auto* table =
        static_cast<perceptile_oracle_table*>(load_symbol(question_.shared_object, "perceptile_oracle"));
    *table = {
        table->call,
        table->start,
        table->end,
        [](const void* at, unsigned long bytes, int writes) { tracer->touch(at, bytes, writes != 0); },
        [] { tracer->step(); },
        [](int number) { tracer->take_branch(number); },
        [](const char* what, unsigned line) { tracer->stop(what, line); },
        [] { return tracer->enter_library(); },
        [](unsigned long bytes) { return tracer ? tracer->heap_.allocate(bytes, tracer->junk_) : nullptr; },
        [](void* block) { return tracer ? tracer->heap_.release(block) : -1; },
        [](const void* caller) { tracer->move_up(caller); }};
    junk_ = junk;
    variables_ = {table->start, table->end};
    std::feclearexcept(FE_ALL_EXCEPT);
    mallopt(M_PERTURB, junk == 0 ? 0xFF : junk);
    tracer = this;
    call(*table, junk);
    tracer = nullptr;
    mallopt(M_PERTURB, 0);
    std::fesetround(FE_TONEAREST);
    traced_.not_finite = std::fetestexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO) != 0;
    if (fault_ != nullptr) traced_.fault = line_ > 0 ? fmt::format("{} on line {}", fault_, line_) : fault_;
    for (std::size_t i = 0; i < arrays_.size() && fault_ == nullptr; ++i)
      traced_.arrays.push_back(arrays_[i].origin != nullptr ? footprint(i) : Footprint{});
    return std::move(traced_);
  }

  [[noreturn]] void stop(const char* what, unsigned line = 0, bool too_large = false) {
    fault_ = what;
    line_ = line;
    traced_.too_large = too_large;
    siglongjmp(exit_, 1);  // NOLINT(bugprone-signal-handler,modernize-avoid-setjmp-longjmp): it is C's frames
  }

 private:
  [[nodiscard]] std::byte* middle_of(std::size_t array) const {
    return space_.get() + array * address_range_bytes + address_range_bytes / 2;
  }

  /// An array's origin is aligned as the translation's pointer will be.
  [[nodiscard]] std::byte* origin_of(std::size_t array) const {
    return middle_of(array) + question_.arguments[array].shift * question_.parameters[array].bytes;
  }

  void open(std::size_t i, Extent initial) {
    const std::int64_t reach =
        (question_.max_elements + std::abs(question_.arguments[i].shift) + 0xFFFF) & ~0xFFFF;
    const std::int64_t bytes = reach * question_.parameters[i].bytes;
    if (mprotect(middle_of(i) - bytes, 2 * bytes, PROT_READ | PROT_WRITE) != 0)
      throw Error("the worker is out of memory");
    UnboundedArray& array = arrays_[i];
    array = {&question_.parameters[i], &question_.arguments[i].fill, origin_of(i), map_zeros(2 * reach)};
    array.marks = reinterpret_cast<std::uint8_t*>(array.mark_memory.get()) + reach;
    for (std::int64_t at = 0; at < initial.count; ++at)
      array.initialise(initial.first + at, question_.perturbation);
    array.first = initial.first;
    array.end = initial.first + initial.count;
    slots_[i].pointer = array.origin;
  }

  [[gnu::noinline]] static void fill_stack(unsigned char junk) {
    constexpr std::size_t bytes = 1 << 16;
    std::fill_n(static_cast<volatile unsigned char*>(alloca(bytes)), bytes, junk);
  }

  /// Calls the function below what the frame of `fill_stack` itself took. Any other call from here, even
  /// an accessor in a build without optimisation, would overwrite the junk.
  [[gnu::noinline]] static void call_lower_down(const perceptile_oracle_table& table,
                                                const perceptile_slot* slots) {
    auto* gap = static_cast<volatile char*>(alloca(1024));
    table.call(slots);
    *gap = 0;
  }

  void call(const perceptile_oracle_table& table, unsigned char junk) {
    if (sigsetjmp(exit_, 1) != 0) return;  // NOLINT(modernize-avoid-setjmp-longjmp)
    fill_stack(junk);
    call_lower_down(table, slots_.data());
  }

  std::uint64_t next_bits() { return scramble(question_.perturbation, draws_++); }

  void step() {
    if (++traced_.steps > question_.max_steps) stop("does not end", 0, true);
    if (question_.perturbation != 0) round(next_bits() % 2 == 0 ? FE_UPWARD : FE_DOWNWARD);
  }

  /// Setting the mode takes as long as many steps.
  void round(int mode) {
    if (std::exchange(rounding_, mode) != mode) std::fesetround(mode);
  }

  double enter_library() {
    if (question_.perturbation == 0) return 0;
    round(FE_TONEAREST);
    return library_units * signed_unit(next_bits());
  }

  /// That is undefined for std::copy, though libstdc++ happens to call memmove for it.
  void move_up(const void* caller) {
    Dl_info found{};
    if (dladdr(caller, &found) != 0 && found.dli_sname != nullptr &&
        std::string_view(found.dli_sname).starts_with("_ZNSt11__copy_moveI"))
      stop("calls std::copy to a place within its source");
  }

  void take_branch(int number) {
    if (std::ssize(traced_.branches) <= number) traced_.branches.resize(number + 1);
    traced_.branches[number] = 1;
  }

  void touch(const void* address, std::size_t bytes, bool writes) {
    const std::size_t which =
        (reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(space_.get())) /
        address_range_bytes;
    if (which == arrays_.size() && bytes > 0 && !heap_.holds(address, bytes))
      stop("reaches outside the memory that it has allocated");
    if (which >= arrays_.size() || arrays_[which].origin == nullptr || bytes == 0) {
      if (writes && address >= variables_[0] && address < variables_[1])
        stop("writes a global or static variable");
      return step();
    }
    UnboundedArray& array = arrays_[which];
    const std::int64_t size = array.parameter->bytes;
    const std::int64_t reach = question_.max_elements;
    const std::uint64_t from = static_cast<const std::byte*>(address) - array.origin + reach * size;
    const std::uint64_t range = 2 * reach * size;
    if (from >= range || bytes > range - from) stop("indexes an array far from its start", 0, true);
    const std::int64_t first = static_cast<std::int64_t>(from / size) - reach;
    const std::int64_t last = std::cmp_less_equal(from % size + bytes, size)
                                  ? first
                                  : static_cast<std::int64_t>((from + bytes - 1) / size) - reach;
    array.first = std::min(array.first, first);
    array.end = std::max(array.end, last + 1);
    // Writing a part of an element keeps the rest.
    const bool needs_value = !writes || from % size != 0 || bytes % size != 0;
    for (std::int64_t element = first; element <= last; ++element) {
      std::uint8_t& mark = array.marks[element];
      if (mark == 0) array.initialise(element, question_.perturbation);
      if (needs_value && (mark & was_written) == 0) mark |= was_read;
      if (writes) mark |= was_written;
      ++traced_.accesses;
      step();
    }
  }

  [[nodiscard]] Footprint footprint(std::size_t i) const {
    const UnboundedArray& array = arrays_[i];
    const std::int64_t size = array.parameter->bytes;
    Footprint found;
    found.extent =
        question_.perturbation != 0 ? question_.extents[i] : Extent{array.first, array.end - array.first};
    const bool keeps = question_.wants_images || question_.twice;
    found.before.resize(keeps ? found.extent.count * size : size);
    found.after.resize(found.before.size());
    found.is_written.resize(keeps ? found.extent.count : 0);
    found.is_read.resize(found.is_written.size());
    for (std::int64_t at = 0; at < found.extent.count; ++at) {
      const std::int64_t element = found.extent.first + at;
      const std::uint8_t mark = array.marks[element];
      const bool written = (mark & was_written) != 0;
      found.touched += mark > has_value ? 1 : 0;
      found.read += (mark & was_read) != 0 ? 1 : 0;
      if (keeps) found.is_read[at] = mark & was_read;
      if (!written && !keeps) continue;
      std::byte* before = &found.before[keeps ? at * size : 0];
      const std::byte* after = written ? array.origin + element * size : before;
      array.write_value(element, before, 0);
      // A structure's padding is no part of the result.
      for (const Field& member : keeps ? std::span(array.parameter->members) : std::span<const Field>{})
        std::memcpy(&found.after[at * size + member.offset], after + member.offset, size_of(member.scalar));
      if (!written) continue;
      if (keeps) found.is_written[at] = 1;
      ++found.written;
      found.changed += std::ranges::any_of(array.parameter->members, [&](const Field& member) {
        const long double value = load(member.scalar, after + member.offset);
        return std::isfinite(value) && value != load(member.scalar, before + member.offset);
      });
    }
    if (question_.perturbation != 0) found.before.clear();
    return found;
  }

  const Trace& question_;
  std::shared_ptr<std::byte> space_;
  WatchedHeap heap_;
  unsigned char junk_ = 0;
  std::vector<UnboundedArray> arrays_;
  std::vector<perceptile_slot> slots_;
  std::array<const void*, 2> variables_{};
  Traced traced_;
  std::int64_t draws_ = 0;
  int rounding_ = FE_TONEAREST;
  const char* fault_ = nullptr;
  unsigned line_ = 0;
  sigjmp_buf exit_{};
};

/// Lets the worker outlive a crash of the function. Most inputs that a search tries are faulty, and a fresh
/// worker for each would take far longer.
bool catch_fatal_signals() {
  static std::array<char, 1 << 17> spare_stack;
  const stack_t stack{spare_stack.data(), 0, spare_stack.size()};
  sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_flags = SA_ONSTACK;
  action.sa_handler = [](int number) {
    if (tracer == nullptr) std::_Exit(128 + number);
    tracer->stop(number == SIGABRT ? "aborts, or fails an assertion" : "crashes");
  };
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT})
    sigaction(number, &action, nullptr);
  return silence_output();
}

}  // namespace

Traced trace(const Trace& question) {
  [[maybe_unused]] static const bool prepared = catch_fatal_signals();
  Traced traced = Tracer(question, question.extents).run(0);
  if (!question.twice || !traced.fault.empty()) return traced;
  // This time the arrays are filled beforehand, which a library that reads them unseen would notice.
  std::vector<Extent> extents(traced.arrays.size());
  std::ranges::transform(traced.arrays, extents.begin(), &Footprint::extent);
  const Traced again = Tracer(question, extents).run(0x45);
  if (!std::ranges::equal(traced.arrays, again.arrays, {}, &Footprint::after, &Footprint::after))
    traced.fault = "gives other results on a second call, as when a variable is read before it is set";
  return traced;
}

}  // namespace perceptile::testbed::function
