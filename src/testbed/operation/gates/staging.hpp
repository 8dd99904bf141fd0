// Lays a problem out in memory, between guard bands, and reads what a call has left there.
#pragma once

#include "testbed/operation/compare.hpp"
#include "testbed/worker/messages.hpp"

namespace perceptile::testbed::gates {

/// Fills outputs, the workspace, padding and guard bands. The first is NaN in every type, the second is
/// large.
constexpr std::byte nan_poison{0xff};
constexpr std::byte finite_poison{0x5b};

/// The least leading dimension that the alignment allows.
std::int64_t dense_ld(const Tensor& tensor, int alignment);
void set_ld(Bytes& args, const Tensor& tensor, std::int64_t ld);

class Staging {
 public:
  Staging(const Problem& problem, int alignment, std::int64_t workspace, std::byte poison,
          Call::Mode mode = Call::Mode::plain);

  Call call;

  /// Throws a Rejection if the images are not those of this call.
  [[nodiscard]] std::vector<std::vector<float>> results(const Outcome& outcome) const;
  /// Names the first byte that has changed and is neither a result nor workspace.
  [[nodiscard]] std::string guard_violation(const Outcome& outcome) const;

 private:
  const Problem& problem_;
  std::int64_t workspace_;
  std::vector<std::int64_t> pitches_;  ///< between rows in each image, in bytes
};

}  // namespace perceptile::testbed::gates
