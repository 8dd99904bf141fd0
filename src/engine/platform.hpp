// What the driver asks of a device, beside its engines: memory, batches and totals. cpu/ and cuda/ each
// implement it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "engine/abi/machine.hpp"
#include "engine/learner.hpp"
#include "engine/loaded_split.hpp"
#include "gemm/card.hpp"

namespace perceptile {

struct Tally {
  double loss = 0;
  std::int64_t errors = 0;  ///< none unless the targets are labels
  bool finite = true;       ///< every score was
};

/// One device, set up for one net and recipe. Work takes effect in the order of the calls.
class Platform {
 public:
  Platform() = default;
  Platform(const Platform&) = delete;
  Platform& operator=(const Platform&) = delete;
  virtual ~Platform() = default;

  /// Nothing on the CPU.
  [[nodiscard]] virtual std::optional<gemm::Card> card() const = 0;
  /// The calling thread may use the device, and its engines, while it holds the result.
  [[nodiscard]] virtual std::shared_ptr<void> enter() const = 0;
  [[nodiscard]] virtual const abi::Machine& machine() const = 0;

  /// The host's `bytes` where the device can read them: a copy, or on the CPU the bytes themselves.
  [[nodiscard]] virtual std::shared_ptr<const void> upload(std::span<const std::byte> bytes) const = 0;
  /// Between any two places. The host's side may be used again only after `wait`.
  virtual void copy(float* to, const float* from, std::size_t count) const = 0;
  virtual void wait() const = 0;
  /// Takes the parameters into their running means, as number `member`.
  virtual void add_to_mean(const float* parameters, int member, float* means, std::size_t count) const = 0;

  /// Positions [first, first + rows) of the split as `presentation` shows it. They stay valid until the next
  /// call. Images go to an outside kernel of the `launcher`, if it has one for them.
  virtual Batch fetch(const LoadedSplit& split, const Presentation& presentation, std::int64_t first,
                      std::int64_t rows, perceptile_type type, abi::Launcher* launcher) = 0;

  virtual void clear_tally() = 0;
  virtual void add_to_tally(const Batch& batch) = 0;
  [[nodiscard]] virtual Tally tally() const = 0;
};

}  // namespace perceptile
