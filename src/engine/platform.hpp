// What the driver asks of a device, beside its engines: memory, batches and totals. cpu/ and cuda/ each
// implement it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>

#include "engine/abi/machine.hpp"
#include "engine/backprop.hpp"
#include "engine/learner.hpp"
#include "engine/loaded_split.hpp"
#include "gemm/card.hpp"

namespace perceptile {

struct Tally {
  double loss = 0;
  std::int64_t errors = 0;  ///< none unless the targets are labels
  bool finite = true;       ///< every score was
  std::int64_t rows = 0;
};

enum class Scratch : std::uint8_t { inputs, outputs };

/// A batch that is yet to be filled, with room for targets of either kind and for weights.
struct StagedBatch {
  Batch batch;
  std::int32_t* labels;
  float* targets;
  float* weights;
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
  /// The same for a call on the caller's `stream` and `views`. Throws an Error if it cannot use their memory.
  [[nodiscard]] virtual std::shared_ptr<void> enter(void* stream,
                                                    std::initializer_list<ConstMatrixView> views) = 0;
  /// That check alone.
  virtual void require_reachable(ConstMatrixView view) const = 0;
  /// Whether a caller's graph has ever recorded such a call.
  [[nodiscard]] virtual bool was_captured() const { return false; }
  [[nodiscard]] virtual Memory memory() const = 0;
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

  /// Shares its memory with `fetch`.
  virtual StagedBatch empty_batch(std::int64_t rows, perceptile_type type) = 0;
  /// Dense fp32, valid until the next call for the same one.
  virtual MatrixView scratch(Scratch which, std::int64_t rows, std::int64_t columns) = 0;
  /// On a GPU, a value that fails its check arrives as NaN.
  virtual void transfer(std::span<const reference::Transfer> transfers) = 0;

  /// Makes up to three transfers, whose checks may stop the step, and applies any `start` to the step's
  /// state.
  virtual void begin_step(std::span<const reference::Transfer> transfers,
                          const reference::StepStart* start) = 0;
  /// As `reference::clip_step`.
  virtual void clip(const float* gradient, std::size_t count, float limit) = 0;
  [[nodiscard]] virtual const reference::StepState* step_state() const = 0;
  /// How many steps have been started. It waits.
  [[nodiscard]] virtual std::int64_t started_steps() const = 0;
  virtual void set_started_steps(std::int64_t steps) = 0;
  /// Why steps have stopped, as far as the host knows without waiting.
  [[nodiscard]] virtual reference::Fault fault() const = 0;
  /// Calls `enqueue`, or does again what that did under the same key.
  virtual void replay(std::int64_t /*key*/, const std::function<void()>& enqueue) { enqueue(); }

  /// It also forgets a fault, and the step that met it. No work may be under way if there was one.
  virtual void clear_tally() = 0;
  /// For a batch that an engine has trained on. A loss that is not finite is a fault.
  virtual void add_to_tally(const Batch& batch) = 0;
  /// The same for one that has only been scored. It writes any `deltas` too.
  virtual void add_loss(const Batch& batch, const Deltas& deltas) = 0;
  [[nodiscard]] virtual Tally tally() const = 0;
};

}  // namespace perceptile
