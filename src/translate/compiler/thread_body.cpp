// A nest as one of its threads runs it.
#include <algorithm>

#include "translate/compiler/nest.hpp"

namespace perceptile::translate::compiler {

Block thread_body(const Statement& statement, const Nest& nest, const StatementRewriter& rewriter) {
  if (std::optional<Block> other = rewriter ? rewriter(statement) : std::nullopt) return *other;
  Statement copy = statement;
  copy.body.clear();
  copy.other.clear();
  for (const Statement& inner : statement.body) append(copy.body, thread_body(inner, nest, rewriter));
  for (const Statement& inner : statement.other) append(copy.other, thread_body(inner, nest, rewriter));
  const bool is_parallel = std::ranges::count(nest.loops, &statement) > 0;
  const auto is_counter = [&](const Statement* loop) {
    return variable_of(statement.target) == loop->bounds->counter;
  };
  if (statement.kind == Statement::Kind::undefine && std::ranges::any_of(nest.loops, is_counter)) return {};
  if (!is_parallel) return {copy};
  for (const Var variable : nest.privatised)
    copy.body.insert(copy.body.begin(), {.kind = Statement::Kind::undefine, .target = use(variable)});
  return copy.body;
}

}  // namespace perceptile::translate::compiler
