#include "testbed/launcher/expected.hpp"

#include <cmath>
#include <limits>

namespace perceptile::testbed::launcher {
namespace {

constexpr std::int64_t guard_band_bytes = 4096;
constexpr std::byte guard_byte{0xA5};
constexpr double extreme_roundoff = 0x1p-11;
/// No parallel sum has a longer chain of additions.
constexpr double max_depth = 1 << 20;
/// The bound grows with each refinement, so it is refined for an error that is near it too.
constexpr double settled_share = 0.5;
constexpr std::size_t enough_results = 32;
/// A result that crosses a threshold in half of the runs stays put in all with a chance of 2^-20.
constexpr int max_spread_runs = 20;
constexpr double accesses_for_all_spreads = 1e9;
/// An error over this share of the results' size is no rounding to speak of.
constexpr double loose_share = 0.1;

double roundoff_of(Scalar scalar) {
  return scalar == Scalar::f16    ? 0x1p-11
         : scalar == Scalar::bf16 ? 0x1p-8
         : scalar == Scalar::f32  ? 0x1p-24
                                  : 0x1p-53;
}

/// Subnormal numbers may be flushed, but not those of fp16, which are spaced by this.
double least_of(Scalar scalar) {
  return scalar == Scalar::f16   ? 0x1p-24
         : scalar == Scalar::f64 ? std::numeric_limits<double>::min()
                                 : std::numeric_limits<float>::min();
}

bool is_same(double one, double other) { return one == other || (std::isnan(one) && std::isnan(other)); }

bool changes(const Evaluated::Array& array) {
  return !std::ranges::equal(array.before, array.after, is_same);
}

void add_sizes(const Evaluated::Array& array, std::vector<double>& sizes) {
  constexpr std::size_t most = 2000;
  for (std::size_t i = 0; i < array.after.size();
       i += sizes.size() < most ? 1 : array.after.size() / most + 1) {
    if (array.after[i] != array.before[i] && std::isfinite(array.after[i]))
      sizes.push_back(std::abs(array.after[i]));
  }
}

}  // namespace

Expectation::Expectation(const Domain& domain, Reference& reference, Precision precision, Case test_case,
                         std::uint64_t seed, double max_accesses)
    : domain_(domain),
      reference_(reference),
      case_(std::move(test_case)),
      seed_(seed),
      arguments_(domain.arguments_of(case_, seed)),
      result_(reference.evaluate(arguments_, static_cast<std::int64_t>(max_accesses))),
      why_not_(find_flaw()),
      operand_roundoff_(std::max(roundoff_of(precision.storage), roundoff_of(precision.arithmetic))),
      sum_roundoff_(roundoff_of(precision.arithmetic == Type::tf32 ? Type::fp32 : precision.arithmetic)),
      outputs_(result_.arrays.size()) {
  if (!why_not_.empty()) return;
  find_typical_sizes(0);
  const auto is_small_integer = [&](double value) {
    return value == std::trunc(value) && 4 * std::abs(value) * operand_roundoff_ <= 1;
  };
  const auto has_small_integers = [&](const Evaluated::Array& array) {
    return std::ranges::all_of(array.after, is_small_integer);
  };
  if (domain.keeps_whole() && case_.values == Values::integers &&
      std::ranges::all_of(result_.arrays, has_small_integers))
    operand_roundoff_ = sum_roundoff_ = std::min(sum_roundoff_, roundoff_of(Type::fp32));
  if (is_extreme(case_.values)) operand_roundoff_ = std::max(operand_roundoff_, extreme_roundoff);
}

bool Expectation::is_output(std::size_t array) const {
  return parameter(array).is_passed && (domain_.is_output(array) || changes(result_.arrays[array]));
}

std::string Expectation::find_flaw() const {
  if (!result_.fault.empty()) return result_.fault;
  if (case_.values == Values::special) return "";
  if (!result_.is_finite) return "overflows, or makes a NaN";
  bool has_effect = false;
  for (std::size_t i = 0; i < result_.arrays.size(); ++i) {
    if (!is_output(i)) continue;
    has_effect = has_effect || !result_.arrays[i].after.empty();
    const Scalar stored = parameter(i).stored;
    const auto is_too_large = [&](double value) {
      return std::abs(value) > 100 && std::isfinite(value) &&
             (is_real(stored) ? !std::isfinite(stored_as(stored, value)) : clamped(stored, value) != value);
    };
    if (std::ranges::any_of(result_.arrays[i].after, is_too_large))
      return "gives results that are too large for the launcher's types";
  }
  return has_effect ? "" : "does nothing";
}

std::int64_t Expectation::bytes() const {
  std::int64_t bytes = 0;
  for (std::size_t i = 0; i < result_.arrays.size(); ++i)
    bytes += parameter(i).is_passed ? std::ssize(result_.arrays[i].after) * size_of(parameter(i).stored) : 0;
  return bytes;
}

std::int64_t Expectation::lead_of(std::size_t array) const {
  const bool is_shifted =
      std::cmp_equal(case_.shifted, array) || std::cmp_equal(case_.shifted, result_.arrays.size());
  return guard_band_bytes + (is_shifted ? case_.shift * size_of(parameter(array).stored) : 0);
}

std::vector<function::Buffer> Expectation::buffers() const {
  std::vector<function::Buffer> buffers(result_.arrays.size());
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (!parameter(i).is_array || !parameter(i).is_passed) continue;
    const std::vector<double>& values = result_.arrays[i].before;
    const Scalar stored = parameter(i).stored;
    const std::int64_t size = size_of(stored);
    function::Buffer& buffer =
        buffers[i] = {.image = {}, .lead = lead_of(i), .bytes = std::ssize(values) * size};
    buffer.image.assign(buffer.lead + buffer.bytes + guard_band_bytes, guard_byte);
    // What is read beside an array then spoils the results.
    const bool is_poisoned = is_real(stored) && !is_output(i);
    for (std::int64_t at = 0; is_poisoned && at < std::ssize(buffer.image); at += size) {
      if (at == buffer.lead) at += buffer.bytes;
      store(stored, &buffer.image[at], std::nan(""));
    }
    for (std::size_t at = 0; at < values.size(); ++at)
      store(stored, &buffer.image[buffer.lead + at * size], values[at]);
  }
  return buffers;
}

bool Expectation::widen() {
  bool grows = false;
  for (const bool is_high : {false, true}) {
    std::vector<Argument> others = arguments_;
    for (Argument& argument : others)
      argument.fill.low = argument.fill.high = is_high ? argument.fill.high : argument.fill.low;
    const Evaluated other = reference_.evaluate(others, 4 * result_.accesses + 1000);
    for (std::size_t i = 0; i < other.arrays.size(); ++i) {
      if (std::ssize(other.arrays[i].after) <=
          std::max(std::ssize(result_.arrays[i].after), arguments_[i].least))
        continue;
      arguments_[i].least = std::ssize(other.arrays[i].after);
      grows = true;
    }
  }
  if (!grows) return false;
  Evaluated wider = reference_.evaluate(arguments_, result_.accesses);
  if (!wider.fault.empty()) return false;
  result_ = std::move(wider);
  return true;
}

double Expectation::relative_bound(double depth) const {
  return 4 * operand_roundoff_ + sum_roundoff_ * (8 + 4 * std::sqrt(depth) + depth / 64);
}

double Expectation::bound(const Suspect& suspect) const {
  const Output& output = outputs_[suspect.array];
  const auto at = [&](const std::vector<double>& values) {
    return suspect.index < values.size() ? values[suspect.index] : 0;
  };
  const double spread = at(output.spread);
  const Scalar stored = parameter(suspect.array).stored;
  const double size = std::abs(result_.arrays[suspect.array].after[suspect.index]);
  if (!is_real(stored)) return case_.values == Values::integers ? 0 : spread;
  if (!std::isfinite(size)) return 0;
  return least_of(stored) + roundoff_of(stored) * size + 4 * at(output.noise) +
         relative_bound(output.depth) * (size + output.typical + spread / relative_bound(1));
}

double Expectation::error(const Suspect& suspect) const {
  const double expected = result_.arrays[suspect.array].after[suspect.index];
  // On finite inputs, a NaN is one that the reference has written to say that it does not care.
  if (is_same(suspect.got, expected) ||
      (std::isnan(expected) && (case_.values != Values::special || !std::isfinite(suspect.got))))
    return 0;
  // The order of a sum decides between an infinity and a NaN.
  if (std::isinf(expected) && std::isnan(suspect.got) && case_.values == Values::special) return 0;
  return std::isfinite(suspect.got - expected) ? std::abs(suspect.got - expected) : HUGE_VAL;
}

void Expectation::find_suspects(std::size_t array, const Bytes& image, std::vector<Suspect>& suspects,
                                Agreement& agreement) const {
  const Scalar stored = parameter(array).stored;
  const std::int64_t size = size_of(stored);
  const std::byte* elements = image.data() + lead_of(array);
  for (std::size_t at = 0; at < result_.arrays[array].after.size(); ++at) {
    const Suspect suspect{array, at, static_cast<double>(load(stored, elements + at * size))};
    const double off = error(suspect);
    if (off == 0) continue;
    if (const double share = off / bound(suspect); share <= settled_share) {
      agreement.budget_used = std::max(agreement.budget_used, share);
    } else {
      suspects.push_back(suspect);
    }
  }
}

Agreement Expectation::compare(const std::vector<Bytes>& images) {
  const std::vector<function::Buffer> before = buffers();
  if (images.size() < before.size()) throw garbled_answer();
  Agreement agreement;
  std::vector<Suspect> suspects;
  std::size_t results = 0;
  for (std::size_t i = 0; i < before.size(); ++i) {
    const auto& [image, lead, bytes, on_device, is_initialised] = before[i];
    if (images[i].size() != image.size()) throw garbled_answer();
    auto changed = std::ranges::mismatch(image, images[i]).in1 - image.begin();
    if (changed >= lead && is_output(i))
      changed =
          std::mismatch(image.begin() + lead + bytes, image.end(), images[i].begin() + lead + bytes).first -
          image.begin();
    const std::string& name = parameter(i).name;
    const std::int64_t size = size_of(parameter(i).stored);
    if (changed < std::ssize(image)) {
      throw Rejection{Failure::guard_violation,
                      changed < lead ? "it writes before the start of " + name
                      : changed < lead + bytes
                          ? fmt::format("it changes {}[{}], and the reference only reads {}", name,
                                        (changed - lead) / size, name)
                          : fmt::format("it writes {}[{}], past the {} elements of {}", name,
                                        (changed - lead) / size, bytes / size, name)};
    }
    if (!is_output(i)) continue;
    find_suspects(i, images[i], suspects, agreement);
    results += result_.arrays[i].after.size();
  }
  // No bound would hold these.
  const auto is_hopeless = [&](const Suspect& suspect) { return std::isinf(error(suspect)); };
  if (const auto hopeless = std::ranges::stable_partition(suspects, is_hopeless);
      hopeless.begin() != suspects.begin()) {
    std::erase_if(suspects, [&](const Suspect& suspect) { return error(suspect) <= bound(suspect); });
    reject(suspects);
  }

  std::size_t loose = 0;
  while (!suspects.empty()) {
    const bool is_final = !refine();
    std::erase_if(suspects, [&](const Suspect& suspect) {
      const double off = error(suspect);
      if (off > (is_final || refinements_ > 3 ? 1 : settled_share) * bound(suspect)) return false;
      agreement.budget_used = std::max(agreement.budget_used, off / bound(suspect));
      loose += off > loose_share * (std::abs(suspect.got) + outputs_[suspect.array].typical) ? 1 : 0;
      return true;
    });
    if (is_final && !suspects.empty()) reject(suspects);
  }
  agreement.is_conclusive = 4 * loose <= results;
  return agreement;
}

void Expectation::reject(const std::vector<Suspect>& suspects) const {
  const Suspect& first = suspects.front();
  const Evaluated::Array& array = result_.arrays[first.array];
  const std::string& name = parameter(first.array).name;
  const double before = array.before[first.index];
  const double expected = array.after[first.index];
  const double allowed = bound(first);
  std::string text = fmt::format("{}[{}] ", name, first.index);
  text += is_same(first.got, before)
              ? fmt::format(
                    "{}, and the reference gives {:.9g}",
                    before == std::trunc(before) ? fmt::format("still holds {}", before) : "was not written",
                    expected)
          : is_same(expected, before)
              ? fmt::format("is {:.9g}, and the reference leaves it at {:.9g}", first.got, expected)
              : fmt::format("is {:.9g}, and the reference gives {:.9g}", first.got, expected);
  if (allowed > 0 && !is_same(first.got, before)) text += fmt::format(" to within {:.2g}", allowed);
  text += fmt::format("; {} of the {} elements of {} are wrong",
                      std::ranges::count(suspects, first.array, &Suspect::array), array.after.size(), name);
  if (std::abs(first.got - before - expected) <= allowed && before != 0 && expected != 0)
    text +=
        fmt::format("\nIt adds to what {0} held. If its callers must zero that, pass --range {0}=0:0.", name);
  if (std::isnan(first.got) && case_.values != Values::special)
    text += "\nIt has computed a NaN, or read one from beside an input.";
  const auto is_slight = [&](const Suspect& suspect) {
    return error(suspect) < 0x1p-6 * outputs_[suspect.array].typical;
  };
  if (std::ranges::all_of(suspects, is_slight))
    text += "\nIf it computes in a narrower type on purpose, name that with --arithmetic.";
  throw Rejection{
      .cause = Failure::wrong_result,
      .detail = text,
      .element = Mismatch{name, 0, static_cast<std::int64_t>(first.index), first.got, expected, allowed}};
}

bool Expectation::refine() {
  const int step = refinements_++;
  const double spreads = std::clamp<double>(
      accesses_for_all_spreads / static_cast<double>(result_.accesses + 1), 2, max_spread_runs);
  if (step == 0) find_typical_sizes(enough_results);
  if (step == 1) find_depths();
  if (step < 2 || step >= 2 + spreads) return step < 2;
  // The noise is found in double, and scaled. Its inputs move by a few units, or their sums would be exact
  // there.
  constexpr double unit = 0x1p-53;
  if (step % 3 == 0) add_to(&Output::noise, {seed_ + step, 4 * unit, 1, true}, sum_roundoff_ / unit);
  add_to(&Output::spread, {seed_ + step, relative_bound(1), 1}, 1);
  return true;
}

/// A sum that cancels to nearly 0 has the error of its neighbours. Where there are few, other draws stand in.
void Expectation::find_typical_sizes(int more_draws) {
  std::vector<std::vector<double>> sizes(outputs_.size());
  const auto add = [&](const Evaluated& run) {
    bool has_enough = true;
    for (std::size_t i = 0; i < run.arrays.size(); ++i) {
      if (!is_output(i)) continue;
      add_sizes(run.arrays[i], sizes[i]);
      has_enough = has_enough && sizes[i].size() >= enough_results;
    }
    return has_enough;
  };
  constexpr double accesses_for_all_draws = 1e6;
  bool has_enough = add(result_);
  for (int draw = 1; draw <= more_draws && !has_enough &&
                     static_cast<double>(draw * result_.accesses) < accesses_for_all_draws;
       ++draw)
    has_enough = add(reference_.evaluate(domain_.arguments_of(case_, function::scramble(seed_, draw)),
                                         4 * result_.accesses + 1000));
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    std::ranges::sort(sizes[i]);
    if (!sizes[i].empty())
      outputs_[i].typical = std::max(outputs_[i].typical, sizes[i][sizes[i].size() * 9 / 10]);
  }
}

/// If a share p of the inputs moves, an element that depends on K of them stays put with a chance of
/// exp(-Kp).
void Expectation::find_depths() {
  bool goes_on = true;
  for (int rung = 1; goes_on && std::ldexp(1.0, 3 * rung - 3) < static_cast<double>(result_.accesses);
       ++rung) {
    const double share = std::ldexp(1.0, -3 * rung);
    const Evaluated moved = reference_.evaluate(arguments_, 4 * result_.accesses + 1000,
                                                {seed_ + 2 * max_spread_runs + rung, 0x1p-10, share});
    goes_on = false;
    for (std::size_t i = 0; i < moved.arrays.size(); ++i) {
      const auto& [before, after] = result_.arrays[i];
      double results = 0;
      double changed = 0;
      for (std::size_t at = 0; at < std::min(after.size(), moved.arrays[i].after.size()); ++at) {
        if (after[at] == before[at] || !std::isfinite(after[at])) continue;
        ++results;
        changed += moved.arrays[i].after[at] != after[at] ? 1 : 0;
      }
      if (results == 0) continue;
      outputs_[i].depth =
          std::clamp(-std::log(1 - std::min(changed / results, 0.95)) / share, outputs_[i].depth, max_depth);
      goes_on = goes_on || 2 * changed >= results;
    }
  }
}

void Expectation::add_to(std::vector<double> Output::* distances, Perturbation perturbation, double scale) {
  const Evaluated moved = reference_.evaluate(arguments_, 4 * result_.accesses + 1000, perturbation);
  for (std::size_t i = 0; i < moved.arrays.size(); ++i) {
    if (!is_output(i)) continue;
    const std::vector<double>& expected = result_.arrays[i].after;
    std::vector<double>& farthest = outputs_[i].*distances;
    farthest.resize(expected.size());
    for (std::size_t at = 0; at < std::min(expected.size(), moved.arrays[i].after.size()); ++at) {
      // What jumps at a threshold is not to be scaled.
      const double distance = std::abs(moved.arrays[i].after[at] - expected[at]);
      const bool jumps = distance > 0x1p-30 * (std::abs(expected[at]) + outputs_[i].typical) + 0x1p-40;
      farthest[at] = std::fmax(farthest[at], jumps ? distance : scale * distance);
    }
  }
}

}  // namespace perceptile::testbed::launcher
