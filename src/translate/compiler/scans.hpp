// Scans: variables that are carried between iterations in a way that is associative. An iteration's *effect*
// on such a variable does not depend on its value, and two effects compose into one. So a parallel prefix of
// the effects gives each iteration the value that it starts with.
#pragma once

#include "translate/compiler/accesses.hpp"

namespace perceptile::translate::compiler {

struct Scan {
  enum class Kind : std::uint8_t {
    monoid,      ///< it is set, or combined with a value by one operation
    linear,      ///< it becomes a * itself + b
    compensated  ///< Kahan's sum
  };

  Kind kind;
  Var variable;
  std::string operation{};     ///< of a monoid: as in Update, or "Keep" if the variable is only ever set
  Var compensation = nullptr;  ///< of Kahan's sum
};

/// `after` is live after the loop.
std::optional<Scan> scan_of(const Statement& loop, Var variable, const Variables& after);

struct Summary {
  Block body;  ///< the slice of an iteration that returns its effect on all the scans
  Expr none;   ///< the effect of no iteration

  /// The value of scan `number` of `count` after `effect`.
  [[nodiscard]] static Expr applied(const Expr& effect, std::size_t number, std::size_t count,
                                    const Expr& before);
};

/// Throws a Refusal if an effect depends on one of the `carried` variables.
Summary summarise_iteration(const Statement& loop, const std::vector<Scan>& scans, const Variables& carried,
                            Program& program);

/// Whether an iteration may read one of the arrays after it has stored to the other. Its summary stores
/// nothing.
bool reads_after_store(const AccessSet& access_set, Var one, Var other);

/// The statements that run only in the iterations that raise `tally`.
std::set<const Statement*> statements_counted_by(const Block& body, Var tally);

/// Gives a new variable for a name and a type. Each round of planning gets the same ones.
using VariableSource = std::function<Var(const std::string&, const Type&)>;

/// Keeps an integer offset in place of each pointer that the loop moves from one iteration to the next.
std::optional<Block> with_offsets_carried(const Statement& loop, const Variables& after,
                                          const VariableSource& declare);

/// Collapses a rectangular nest into one loop, so that a scan can run through both, as over an image's
/// pixels.
std::optional<Block> collapsed(const Statement& loop, const Variables& after, const VariableSource& declare);

/// Predictive commoning: if each iteration reads the element that the one before it stored, keeps that in a
/// variable.
std::optional<Block> with_previous_element_carried(const Statement& loop, const VariableSource& declare);

}  // namespace perceptile::translate::compiler
