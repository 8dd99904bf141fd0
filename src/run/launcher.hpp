// Where mpirun or srun has put this process. Their variables say so; no MPI library is linked.
#pragma once

#include <functional>
#include <optional>

namespace perceptile {

struct Rank {
  int index = 0;
  int count = 1;
  int on_node = 0;          ///< its index among those of its machine
  const char* source = "";  ///< the variable that gave the count

  /// `variable` is as `getenv`. Without a launcher, this is the only rank. Throws an Error if the launcher's
  /// variables are not numbers that fit each other.
  static Rank from_environment(const std::function<const char*(const char*)>& variable);

  /// The ranks of a machine take its `cards` in turn, and pass on to the next where one is not usable. No
  /// other card is asked about, since asking opens a context.
  [[nodiscard]] std::optional<int> gpu(int cards, const std::function<bool(int)>& is_usable) const;

  bool operator==(const Rank& other) const {
    return index == other.index && count == other.count && on_node == other.on_node;
  }
};

}  // namespace perceptile
