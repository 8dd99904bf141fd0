// What the gates that check one call at a time share.
#pragma once

#include "testbed/operation/gates/kernel_under_test.hpp"
#include "testbed/operation/gates/shapes.hpp"
#include "testbed/operation/gates/staging.hpp"

namespace perceptile::testbed::gates {

/// Runs a call. Throws a Rejection if `launch` fails, and returns nothing if it declines rows that lie far
/// apart.
std::optional<Outcome> run_call(KernelUnderTest& subject, const Problem& problem, Staging& staging);

/// Throws a Rejection, which starts with `circumstance`, unless the results are right. Returns the budget
/// used.
double require_right(const Problem& problem, const Staging& staging, const Outcome& outcome,
                     const std::string& circumstance = {});

/// Checks one problem, and returns the budget used; nothing if the kernel declined.
using Check = std::function<std::optional<double>(const Problem&, std::int64_t workspace)>;

/// Checks the cases from the smallest up, or `Options::only_case` in their place, and shrinks the first that
/// fails.
Finding check_cases(KernelUnderTest& subject, std::vector<Case> cases, const Check& check);

/// `check_cases` for the results alone.
Finding check_values(KernelUnderTest& subject, std::vector<Case> cases, Call::Mode mode = Call::Mode::plain);

/// Gathers a gate's cases.
struct CaseList {
  KernelUnderTest& subject;
  std::vector<Case> cases{};

  /// A case for each shape. The settings take turns.
  void add(const std::vector<Shape>& shapes, Values values, Spacing spacing);
  void add_each_turn(const std::vector<Shape>& shapes, Values values, Spacing spacing);
  /// Shifts and pads each operand by 2 and by 4 times the kernel's alignment, for a fast path whose test of
  /// an address is too weak.
  void add_half_aligned(const std::vector<Shape>& shapes, Values values);
  /// Pairs each setting's corners with each value of the other setting.
  void add_corners(const std::vector<Shape>& shapes, Values values);
  void add_routed(const std::vector<RoutedCall>& calls, Values values, Spacing spacing = Spacing::dense);
};

}  // namespace perceptile::testbed::gates
