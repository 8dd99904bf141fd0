// Data-flow analysis of local variables, dead-code elimination, and the removal of jumps.
#pragma once

#include "translate/compiler/ir.hpp"

namespace perceptile::translate::compiler {

Variables operator|(Variables a, const Variables& b);
Variables operator&(const Variables& a, const Variables& b);
Variables operator-(Variables a, const Variables& b);

/// The variable that `place` is, or is part of. Null for a place in memory.
Var base_variable(const Expr& place);
Variables used(const Expr& expression);
Variables referenced(const Block& block);
/// The variables that the block assigns, in whole or in part.
Variables assigned(const Block& block);

bool touches_memory(const Expr& expression);
bool touches_memory(const Block& block);
/// Whether the function, or one that it calls or launches, uses the scratch memory.
bool needs_scratch(const Function& function);
/// Whether the block takes memory from the heap, which only the launcher can.
bool allocates(const Block& block);
bool stores(const Block& block);
bool has_loop(const Block& block);
/// Whether a statement of this kind leaves the block.
bool jumps(const Block& block, Statement::Kind kind);
/// Whether the expression can be evaluated where the source would not: it reads no memory and cannot trap.
bool is_speculatable(const Expr& expression);
/// Replaces each division that may trap with one that gives 0 for a divisor of 0.
Expr without_traps(const Expr& expression);

/// The variables whose values are still needed at each way out of a block.
struct Live {
  Variables next{}, on_break{}, on_continue{};
};

Variables live_before(const Statement& statement, const Live& after);
Variables live_before(const Block& block, const Live& after);
/// The live variables before each statement, and at the block's end.
std::vector<Variables> live_at_each(const Block& block, const Live& after);
/// The live variables at each way out of a loop's body.
Live live_in_body(const Statement& loop, const Variables& after);

void remove_dead_code(Block& block, const Variables& after = {});

/// Turns each return, or each break of a switch, into branches. A returned value goes to `result`.
Block without_jumps(const Block& block, Statement::Kind kind, const Expr& result, Program& program);

}  // namespace perceptile::translate::compiler
