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

/// Adds a case for each shape. The forms take turns.
void add_cases(std::vector<Case>& cases, const std::vector<Shape>& shapes, Values values, Spacing spacing);
void add_each_form(std::vector<Case>& cases, const std::vector<Shape>& shapes, Values values,
                   Spacing spacing);

}  // namespace perceptile::testbed::gates
