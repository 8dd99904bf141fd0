// Makes kernels, and the statements that launch them.
#pragma once

#include "translate/compiler/nest.hpp"

namespace perceptile::translate::compiler {

/// Flags in device memory. A predicated kernel returns at once unless all of them are set.
using Predicates = std::vector<Expr>;

/// A variable whose value one kernel leaves for another gets a copy in device memory.
class KernelBuilder {
 public:
  /// The builder adds each variable or array that needs a device copy to `on_device`.
  KernelBuilder(Program& program, Variables& on_device) : program_(program), on_device_(on_device) {}

  void set_device_copy(Var variable, const Expr& place) { device_copies_[variable] = place; }
  /// Sets the device copy of a parameter that kernels go on to change.
  Statement upload(Var parameter);
  /// Launches one thread for the block. The result is empty if the block has no effect.
  Block serial(Block block, const Variables& after, const Predicates& predicates, const std::string& note);
  /// `guarded` wraps the launch in its run-time tests. Nothing runs if the nest has no iterations.
  Block parallel(const Statement& loop, const Nest& nest, const Predicates& predicates,
                 const std::function<Block(const Block&)>& guarded);

 private:
  struct IterationSpace;

  static Block counters_at(const Expr& item, const Nest& nest, const IterationSpace& space);

  Expr device_copy(Var variable);
  Function& define(const std::string& name, const Block& body, const Predicates& predicates);
  IterationSpace space_of(const Nest& nest, bool is_predicated);
  Block inspect(const Statement& loop, const Nest& nest, const IterationSpace& space,
                const Predicates& predicates);
  Block launch_last_writer(const Statement& loop, const Nest& nest, const IterationSpace& space,
                           const Predicates& predicates);
  Block launch(const Statement& loop, const Nest& nest, const IterationSpace& space,
               const Predicates& predicates, bool with_atomics);

  Program& program_;
  Variables& on_device_;
  std::map<Var, Expr, InOrderOfCreation> device_copies_;
};

}  // namespace perceptile::translate::compiler
