// Makes kernels, and the statements that launch them.
#pragma once

#include "translate/compiler/nest.hpp"

namespace perceptile::translate::compiler {

/// Flags on the device, without all of which a kernel does nothing.
using Predicates = std::vector<Expr>;

/// A variable whose value one kernel leaves for another has a home in the device's memory.
class Kernels {
 public:
  /// Adds such variables, and arrays that need a home too, to `on_device`.
  Kernels(Program& program, Variables& on_device) : program_(program), on_device_(on_device) {}

  void set_home(Var variable, const Expr& place) { homes_[variable] = place; }
  /// For a parameter that kernels go on to change.
  Statement send(Var parameter);
  /// Empty if the block has no effect.
  Block serial(Block block, const Variables& after, const Predicates& predicates, const std::string& note);
  /// `guarded` gets the launch, and gives what runs if there is work to do.
  Block parallel(const Statement& loop, const Nest& nest, const Predicates& predicates,
                 const std::function<Block(const Block&)>& guarded);

 private:
  struct Shape;

  static Block counters_at(const Expr& item, const Nest& nest, const Shape& shape);

  Expr home(Var variable);
  Function& define(const std::string& name, const Block& body, const Predicates& predicates);
  Shape shape_of(const Nest& nest, bool is_predicated);
  Block inspect(const Statement& loop, const Nest& nest, const Shape& shape, const Predicates& predicates);
  Block launch_contest(const Statement& loop, const Nest& nest, const Shape& shape,
                       const Predicates& predicates);
  Block launch(const Statement& loop, const Nest& nest, const Shape& shape, const Predicates& predicates,
               bool with_atomics);

  Program& program_;
  Variables& on_device_;
  std::map<Var, Expr, InOrderOfCreation> homes_;
};

}  // namespace perceptile::translate::compiler
