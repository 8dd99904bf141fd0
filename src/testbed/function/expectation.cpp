#include "testbed/function/expectation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <mutex>

#include "perceptile/error.hpp"
#include "testbed/jobs.hpp"
#include "testbed/statistics.hpp"

namespace perceptile::testbed::function {
namespace {

constexpr std::int64_t guard_band_bytes = 4096;
constexpr std::int64_t array_alignment = 256;
constexpr std::byte guard_byte{0xA5};

constexpr double free_units = 4;
constexpr double spread_factor = 4;
/// A result that one rounding flips stays put in this many runs with a chance of 2^-24.
constexpr int max_perturbations = 24;
/// From here on, starting a worker costs little beside a run.
constexpr std::int64_t long_run_steps = 10'000'000;
/// Of each array, in the worker and in its answer, with their marks.
constexpr std::int64_t copies_in_a_run = 6;
/// An error over this share of the value is no rounding to speak of.
constexpr double loose_share = 0.01;

/// 0 between two NaNs and between equal infinities, and infinite between one of them and anything else.
double distance(long double one, long double other) {
  if (one == other || (std::isnan(one) && std::isnan(other))) return 0;
  return std::isfinite(one - other) ? static_cast<double>(std::abs(one - other)) : HUGE_VAL;
}

/// What a result of this size may be off by without any spread. Atomics flush what is below the least normal
/// number.
double free_error(Scalar scalar, double size) {
  if (!is_real(scalar)) return 0;
  return scalar == Scalar::f32 ? free_units * 0x1p-23 * size + std::numeric_limits<float>::min()
                               : free_units * 0x1p-52 * size + std::numeric_limits<double>::min();
}

/// The median size of the values written. A sum that cancels to nearly 0 has the error of its neighbours.
double typical_size(const Footprint& array, const Parameter& parameter, const Field& member) {
  std::vector<double> sizes;
  for (std::int64_t at = 0, seen = 0; at < array.extent.count; ++at) {
    if (array.is_written[at] == 0 || seen++ % (array.written / 1000 + 1) != 0) continue;
    const auto value =
        static_cast<double>(load(member.scalar, &array.after[at * parameter.bytes + member.offset]));
    if (std::isfinite(value)) sizes.push_back(std::abs(value));
  }
  return sizes.empty() ? 0 : median(std::move(sizes));
}

/// A caller need not set what the function overwrites unread, so there a translation finds NaN.
void poison_outputs(const Footprint& array, const Parameter& parameter, std::byte* elements) {
  for (const auto [offset, scalar] : parameter.members) {
    for (std::int64_t at = 0; at < array.extent.count && is_real(scalar); ++at) {
      if (array.is_written[at] != 0 && array.is_read[at] == 0)
        store(scalar, elements + at * parameter.bytes + offset, std::nan(""));
    }
  }
}

}  // namespace

struct Expectation::Suspect {
  std::size_t array;
  std::int64_t element, place;  ///< from the start of the extent, in elements and in members
  long double got, expected;
  double size, allowed;
};

Expectation::Expectation(Oracle& oracle, Input input) : oracle_(&oracle), input_(std::move(input)) {
  run({});
}

void Expectation::run(std::vector<Extent> least) {
  Trace question = oracle_->question(input_);
  question.wants_images = true;
  question.extents = std::move(least);
  traced_ = oracle_->ask(std::move(question));
  spreads_.assign(traced_.arrays.size(), {});
  perturbations_ = 0;
}

std::vector<Extent> Expectation::extents() const {
  std::vector<Extent> found(traced_.arrays.size());
  std::ranges::transform(traced_.arrays, found.begin(), &Footprint::extent);
  return found;
}

bool Expectation::widen() {
  std::vector<Extent> wider = extents();
  bool grows = false;
  for (int choice = 0; choice < 3; ++choice) {
    Input other = input_;
    for (Argument& argument : other.arguments) {
      Fill& fill = argument.fill;
      if (fill.order == Fill::Order::random)
        fill = {.order = Fill::Order::listed, .values = {std::array{fill.low, fill.high, 1.0}.at(choice)}};
    }
    const Traced traced = oracle_->ask(oracle_->question(other, 4 * traced_.steps + 1000));
    for (std::size_t i = 0; i < traced.arrays.size(); ++i) {
      const auto [first, count] = traced.arrays[i].extent;
      // With no size of 0, no array is empty.
      const bool has_one = !input_.irregular && function().parameters[i].is_array &&
                           !input_.arguments[i].is_null && input_.arguments[i].within < 0;
      const std::int64_t needed = std::max<std::int64_t>(first + count, has_one ? 1 : 0) - wider[i].first;
      grows = grows || needed > wider[i].count;
      wider[i].count = std::max(wider[i].count, needed);
    }
  }
  if (!grows) return false;
  run(wider);
  if (!traced_.fault.empty())
    throw Error("on an input that it had run before, the function " + traced_.fault);
  return true;
}

bool Expectation::is_exact() const {
  for (std::size_t i = 0; i < input_.arguments.size(); ++i) {
    const Parameter& parameter = function().parameters[i];
    if (parameter.is_array && !input_.arguments[i].fill.whole &&
        std::ranges::any_of(parameter.members, is_real, &Field::scalar))
      return false;
  }
  return true;
}

bool Expectation::is_empty() const {
  for (std::size_t i = 0; i < input_.arguments.size(); ++i) {
    const Argument& argument = input_.arguments[i];
    const Parameter& parameter = function().parameters[i];
    const bool is_negative = !parameter.is_array && !is_real(parameter.scalar()) && argument.value < 0;
    if (argument.within >= 0 || argument.shift != 0 || is_negative || traced_.arrays[i].extent.first < 0)
      return false;
  }
  return input_.irregular && traced_.total(&Footprint::read) == 0;
}

std::int64_t Expectation::lead_of(std::size_t array) const {
  const std::int64_t bytes = oracle_->function().parameters[array].bytes;
  const std::int64_t start = (traced_.arrays[array].extent.first + input_.arguments[array].shift) * bytes;
  return guard_band_bytes + (start % array_alignment + array_alignment) % array_alignment;
}

Invoke Expectation::stage(bool on_device, bool result_on_device) const {
  const Function& function = oracle_->function();
  Invoke question;
  for (std::size_t i = 0; i < function.parameters.size(); ++i) {
    const Parameter& parameter = function.parameters[i];
    const Argument& argument = input_.arguments[i];
    const Bytes& before = traced_.arrays[i].before;
    const bool is_result = function.returns && i + 1 == function.parameters.size();
    Buffer& buffer =
        question.buffers.emplace_back(Buffer{.image = Bytes(lead_of(i), guard_byte),
                                             .lead = lead_of(i),
                                             .bytes = std::ssize(before),
                                             .on_device = is_result ? result_on_device : on_device});
    buffer.image.reserve(buffer.lead + before.size() + guard_band_bytes);
    buffer.image.insert(buffer.image.end(), before.begin(), before.end());
    buffer.image.insert(buffer.image.end(), guard_band_bytes, guard_byte);
    poison_outputs(traced_.arrays[i], parameter, buffer.image.data() + buffer.lead);

    const double value = clamped(parameter.scalar(), argument.value);
    Operand& operand = question.operands.emplace_back(
        Operand{static_cast<long long>(clamped(Scalar::i64, value)),
                parameter.scalar() == Scalar::f32 ? static_cast<float>(value) : value});
    if (!parameter.is_array || argument.is_null) continue;
    operand.buffer = argument.within >= 0 ? argument.within : static_cast<int>(i);
    operand.offset = lead_of(operand.buffer) + ((argument.within >= 0 ? argument.shift : 0) -
                                                traced_.arrays[operand.buffer].extent.first) *
                                                   parameter.bytes;
  }
  return question;
}

std::string Expectation::find_suspects(std::size_t array, const Bytes& image,
                                       std::vector<Suspect>& suspects) const {
  const Parameter& parameter = oracle_->function().parameters[array];
  const Footprint& footprint = traced_.arrays[array];
  const std::int64_t lead = lead_of(array);
  const auto intact = [](auto first, auto last) {
    return std::count(first, last, guard_byte) == last - first;
  };
  if (image.size() != lead + footprint.after.size() + guard_band_bytes ||
      !intact(image.end() - guard_band_bytes, image.end()))
    return fmt::format("it writes past the {} elements of {}",
                       footprint.extent.first + footprint.extent.count, parameter.name);
  if (!intact(image.begin(), image.begin() + lead)) return "it writes before the start of " + parameter.name;
  if (std::equal(footprint.after.begin(), footprint.after.end(), image.begin() + lead)) return {};

  const std::int64_t members = std::ssize(parameter.members);
  for (std::int64_t m = 0; m < members; ++m) {
    const auto [offset, scalar] = parameter.members[m];
    const double typical = is_real(scalar) ? typical_size(footprint, parameter, parameter.members[m]) : 0;
    for (std::int64_t at = 0; at < footprint.extent.count; ++at) {
      const long double got = load(scalar, &image[lead + at * parameter.bytes + offset]);
      const long double expected = load(scalar, &footprint.after[at * parameter.bytes + offset]);
      if (got == expected) continue;
      const double size =
          std::isfinite(expected) ? std::max(typical, std::abs(static_cast<double>(expected))) : 0;
      const double allowed = footprint.is_written[at] == 0 ? 0 : free_error(scalar, size);
      if (distance(got, expected) > allowed)
        suspects.push_back({.array = array,
                            .element = at,
                            .place = at * members + m,
                            .got = got,
                            .expected = expected,
                            .size = size,
                            .allowed = allowed});
    }
  }
  return {};
}

void Expectation::run_perturbed() {
  const auto question = [&](std::uint64_t perturbation) {
    Trace trace = oracle_->question(input_, 4 * traced_.steps + 1000);
    trace.wants_images = true;
    trace.perturbation = perturbation;
    trace.extents = extents();
    return trace;
  };
  if (traced_.steps < long_run_steps) return add_to_spreads(oracle_->ask(question(++perturbations_)));

  std::int64_t bytes = 1;
  for (const Footprint& array : traced_.arrays) bytes += copies_in_a_run * std::ssize(array.after);
  const int runs = static_cast<int>(std::clamp<std::int64_t>(
      oracle_->memory_bytes() / bytes, 1, std::min(usual_jobs(), max_perturbations - perturbations_)));
  std::mutex adding;
  for_each_job(runs, runs, [&](std::size_t run) {
    const Traced perturbed = oracle_->ask_apart(question(perturbations_ + 1 + run));
    const std::scoped_lock lock(adding);
    add_to_spreads(perturbed);
  });
  perturbations_ += runs;
}

void Expectation::add_to_spreads(const Traced& perturbed) {
  for (std::size_t i = 0; i < perturbed.arrays.size(); ++i) {
    const Bytes& after = traced_.arrays[i].after;
    if (perturbed.arrays[i].after == after) continue;
    const Parameter& parameter = oracle_->function().parameters[i];
    spreads_[i].resize(traced_.arrays[i].extent.count * parameter.members.size());
    auto spread = spreads_[i].begin();
    for (std::size_t at = 0; at < after.size(); at += parameter.bytes) {
      for (const auto [offset, scalar] : parameter.members) {
        *spread = std::max(*spread, distance(load(scalar, &perturbed.arrays[i].after.at(at + offset)),
                                             load(scalar, &after[at + offset])));
        ++spread;
      }
    }
  }
}

bool Expectation::has_spread() {
  run_perturbed();
  for (std::size_t i = 0; i < spreads_.size(); ++i) {
    const Parameter& parameter = function().parameters[i];
    const std::size_t members = parameter.members.size();
    for (std::size_t m = 0; m < members && !spreads_[i].empty(); ++m) {
      const auto [offset, scalar] = parameter.members[m];
      const double typical = typical_size(traced_.arrays[i], parameter, parameter.members[m]);
      for (std::size_t at = 0; at < spreads_[i].size() / members; ++at) {
        const auto value =
            static_cast<double>(load(scalar, &traced_.arrays[i].after[at * parameter.bytes + offset]));
        if (spreads_[i][at * members + m] > free_error(scalar, std::max(typical, std::abs(value))))
          return true;
      }
    }
  }
  return false;
}

Comparison Expectation::compare(const std::vector<Bytes>& images) {
  std::vector<Suspect> suspects;
  for (std::size_t i = 0; i < traced_.arrays.size(); ++i) {
    const std::string overrun = find_suspects(i, images.at(i), suspects);
    if (!overrun.empty()) return {Comparison::Kind::overwrites, overrun};
  }
  const auto bound = [&](const Suspect& suspect) {
    return suspect.allowed +
           (spreads_[suspect.array].empty() ? 0 : spread_factor * spreads_[suspect.array][suspect.place]);
  };
  const std::int64_t loose = std::ranges::count_if(suspects, [](const Suspect& suspect) {
    return distance(suspect.got, suspect.expected) > loose_share * suspect.size;
  });
  for (;; run_perturbed()) {
    std::erase_if(suspects, [&](const Suspect& suspect) {
      return distance(suspect.got, suspect.expected) <= bound(suspect);
    });
    if (suspects.empty() || perturbations_ == max_perturbations) break;
  }
  if (suspects.empty())
    return {4 * loose > traced_.total(&Footprint::changed) ? Comparison::Kind::inconclusive
                                                           : Comparison::Kind::agrees};

  const Suspect& first = suspects.front();
  const Footprint& footprint = traced_.arrays[first.array];
  const Parameter& parameter = oracle_->function().parameters[first.array];
  const bool written = footprint.is_written[first.element] != 0;
  const int digits = parameter.scalar() == Scalar::f32 ? 9 : is_real(parameter.scalar()) ? 17 : 20;
  return {written ? Comparison::Kind::differs : Comparison::Kind::overwrites,
          fmt::format(
              "{}[{}] is {:.{}g}{}{:.{}g}{}{}", parameter.name, footprint.extent.first + first.element,
              first.got, digits, written ? ", and the function gives " : ", and the function leaves it at ",
              first.expected, digits, bound(first) > 0 ? fmt::format(" to within {:.2g}", bound(first)) : "",
              suspects.size() > 1 ? fmt::format("; {} more values differ", suspects.size() - 1) : "")};
}

}  // namespace perceptile::testbed::function
