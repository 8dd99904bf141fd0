// Moves messages between two copies of this program. A message is plain data, a string, a vector, or a
// structure that lists its `fields`.
#pragma once

#include <cstdint>
#include <span>
#include <tuple>
#include <type_traits>

#include "sys/process.hpp"

namespace perceptile::testbed::wire {

/// Calls `move(bytes)` on each part of `value` in turn. A length comes before its elements, so the same walk
/// serves to write and to read.
template <typename Value, typename Move>
void walk(Value& value, const Move& move) {
  if constexpr (std::is_trivially_copyable_v<Value>) {
    move(std::as_writable_bytes(std::span(&value, 1)));
  } else if constexpr (requires { value.fields(); }) {
    std::apply([&](auto&... fields) { (walk(fields, move), ...); }, value.fields());
  } else {
    std::uint64_t size = value.size();
    walk(size, move);
    if (size > (std::uint64_t{1} << 31U) / sizeof(value[0]))
      throw ProcessFailure("sent a garbled message", false);
    value.resize(size);
    if constexpr (std::is_trivially_copyable_v<typename Value::value_type>) {
      move(std::as_writable_bytes(std::span(value)));
    } else {
      for (auto& element : value) walk(element, move);
    }
  }
}

}  // namespace perceptile::testbed::wire
