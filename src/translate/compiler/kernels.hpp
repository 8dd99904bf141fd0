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
  /// Waits for the stream, and branches on the device copy of `flag`.
  Block branch_on_device(Var flag, Block yes, Block no);
  /// `guarded` wraps the launch in its run-time tests. Nothing runs if the nest has no iterations.
  Block parallel(const Statement& loop, const Nest& nest, const Variables& after,
                 const Predicates& predicates, const std::function<Block(const Block&)>& guarded);

 private:
  struct IterationSpace {
    std::vector<Expr> counts;
    Block on_host, on_device;  ///< the statements that compute the counts
    std::vector<Expr> host_tests;
    Expr items;
    bool is_known = true;  ///< whether the launcher can compute every count
  };

  /// What the kernels of one nest are made from.
  struct Job {
    const Statement& loop;
    const Nest& nest;
    const IterationSpace& space;
    const Predicates& predicates;
    Expr effects{};  ///< the address of a scan's effects, by block
  };

  // kernels.cpp
  static std::string describe(const Nest& nest, const std::string& how);
  static Statement launch_of(const Function& kernel, const Expr& blocks, const Expr& threads);
  static Block counters_at(const Expr& item, const Job& job);
  static Block work_of(const Job& job, bool with_atomics);
  static Expr blocks_for(const Job& job, const Expr& per_thread, bool is_resident);
  /// A variable that numbers the loop's iterations from 0. If it is not the counter, `body` starts by setting
  /// that.
  Var iteration_of(const LoopBounds& bounds, Block& body);
  [[nodiscard]] bool is_on_host(const Expr& value, const Job& job) const;
  Expr device_copy(Var variable);
  Function& define(const std::string& name, const Block& body, const Predicates& predicates);
  /// The kernel that runs `work` between the start and the end of the nest's reductions.
  Function& define_work(const std::string& name, Block work, const Job& job, const std::string& how);
  IterationSpace space_of(const Nest& nest, bool is_predicated);
  Block inspect(const Job& job);
  Block launch_plain(const Job& job, const Block& work);
  Block launch_threads(const Job& job, bool with_atomics);
  Block launch_best(const Job& job);

  // claim_kernels.cpp
  Block launch_in_rounds(const Job& job);

  // team_kernels.cpp
  Block shared_loop(const Statement& loop, const Job& job);
  Block team_body(const Statement& statement, const Job& job);
  Block launch_teams(const Job& job);

  // tile_kernels.cpp
  /// Launches tiles where they are worth it, if the nest is a contraction, and runs `otherwise` elsewhere.
  Block launch_tiles(const Job& job, Block otherwise);

  // scan_kernels.cpp
  Statement summarise(const Job& job);
  /// The body of a kernel that runs `each` for every iteration, with the scanned variables at their values.
  Block scanned(const Job& job, Block each);
  Block launch_scan(const Job& job, const Variables& after);

  Program& program_;
  Variables& on_device_;
  std::map<Var, Expr, InOrderOfCreation> device_copies_;
};

}  // namespace perceptile::translate::compiler
