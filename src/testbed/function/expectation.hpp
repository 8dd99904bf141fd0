// What the sequential function makes of one input, and how far a right translation may be from that.
#pragma once

#include "testbed/function/oracle.hpp"

namespace perceptile::testbed::function {

struct Comparison {
  enum class Kind : std::uint8_t {
    agrees,
    inconclusive,  ///< within the bound, but rounding moves the function's own results too far to tell
    differs,
    overwrites  ///< memory that the function leaves alone
  };

  Kind kind = Kind::agrees;
  std::string detail{};
};

/// Integers must be equal, and floats within a few units in the last place. An element that is not gets, in
/// addition, a multiple of the spread that the function's own result shows when it rounds at random.
class Expectation {
 public:
  /// Runs the function. If it has a fault on this input, nothing else may be asked.
  Expectation(Oracle& oracle, Input input);

  [[nodiscard]] const Function& function() const { return oracle_->function(); }
  /// Every value in its arrays is whole, so that sums are exact in any order.
  [[nodiscard]] bool is_exact() const;
  /// It is irregular only in that a size is 0, which any caller may pass.
  [[nodiscard]] bool is_empty() const;
  [[nodiscard]] const Input& input() const { return input_; }
  [[nodiscard]] const Traced& traced() const { return traced_; }

  /// The operands and buffers for a translation.
  [[nodiscard]] Invoke stage(bool on_device, bool result_on_device) const;
  /// `images` are those buffers afterwards.
  Comparison compare(const std::vector<Bytes>& images);
  /// Whether rounding at random moves a result by more than a few units in the last place.
  bool has_spread();
  /// Lengthens the arrays to what the function would touch at these sizes on other values, as a caller's
  /// would be. Returns whether any grew.
  bool widen();

 private:
  struct Suspect;

  void run(std::vector<Extent> least);
  [[nodiscard]] std::vector<Extent> extents() const;
  [[nodiscard]] std::int64_t lead_of(std::size_t array) const;
  /// Returns what is wrong with the guard bands.
  std::string find_suspects(std::size_t array, const Bytes& image, std::vector<Suspect>& suspects) const;
  /// Makes one run, or several at once where each is long.
  void run_perturbed();
  void add_to_spreads(const Traced& perturbed);

  Oracle* oracle_;
  Input input_;
  Traced traced_;
  std::vector<std::vector<double>> spreads_;  ///< by array and member; empty while they are all 0
  int perturbations_ = 0;
};

}  // namespace perceptile::testbed::function
