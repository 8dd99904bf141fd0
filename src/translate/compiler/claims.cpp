#include "translate/compiler/claims.hpp"

#include "translate/compiler/flow.hpp"
#include "translate/source.hpp"

namespace perceptile::translate::compiler {
namespace {

using Visit = std::function<Statement(const Expr&)>;

Refusal unforeseeable() { return {0, "its addresses cannot be computed beforehand"}; }

bool is_load(const Expr& node) {
  return is(node, Node::Kind::element) && node->operands[0]->type.is_pointer();
}

/// A load that may be skipped is visited all the same, which is harmless if its address reads no memory.
void visit_loads(const Expr& node, bool may_be_skipped, const Visit& visit, Block& out) {
  if (node->function != nullptr && touches_memory(node)) throw unforeseeable();
  const bool chooses = short_circuits(node);
  for (const Expr& operand : node->operands)
    visit_loads(operand, may_be_skipped || (chooses && &operand != node->operands.data()), visit, out);
  if (!is_load(node)) return;
  if (may_be_skipped && !std::ranges::all_of(node->operands, is_speculatable)) throw unforeseeable();
  out.push_back(visit(address_of(node)));
}

/// The element that a place in memory is, or is part of.
Expr element_of(const Expr& place) {
  if (place->operands.empty()) throw unforeseeable();
  return is_load(place) ? place : element_of(place->operands[0]);
}

bool is_intricate(const Atoms& atoms, const Polynomial& value, bool is_index) {
  return std::ranges::any_of(value.atoms(), [&](int number) {
    const Atom& atom = atoms[number];
    if (atom.kind == Atom::Kind::quotient || atom.kind == Atom::Kind::remainder)
      return atom.varies && atom.left.atoms().size() + atom.right.atoms().size() > 1;
    return is_index &&
           (atom.kind == Atom::Kind::unknown || (atom.kind == Atom::Kind::invariant && atom.is_on_device));
  });
}

}  // namespace

bool is_intricate(const Atoms& atoms, const Access& access) {
  return is_intricate(atoms, access.index, true) ||
         std::ranges::any_of(access.limits,
                             [&](const Polynomial& limit) { return is_intricate(atoms, limit, false); });
}

Block dry_run(const Block& work, bool visits_loads, const Visit& visit) {
  Block out;
  for (Statement statement : work) {
    const bool is_store = statement.target && base_variable(statement.target) == nullptr;
    // A loop's test and step would have to be visited in each iteration.
    if (statement.kind == Statement::Kind::loop &&
        (touches_memory(statement.other) ||
         (!statement.bounds && statement.value && touches_memory(statement.value))))
      throw unforeseeable();
    for (const Expr& expression : visits_loads ? expressions_of(statement) : std::vector<Expr>{})
      visit_loads(expression, false, visit, out);
    if (is_store && !visits_loads) out.push_back(visit(address_of(element_of(statement.target))));
    statement.body = dry_run(statement.body, visits_loads, visit);
    statement.other = dry_run(statement.other, visits_loads, visit);
    if (!is_store) out.push_back(std::move(statement));
  }
  return out;
}

bool is_relaxation(const Block& work) {
  const auto has_computed_address = [](const Expr& node) {
    return is_load(node) && !std::ranges::all_of(node->operands, is_speculatable);
  };
  if (work.empty() || has_loop(work) || stores({work.begin(), work.end() - 1}) ||
      any_node(work, has_computed_address))
    return false;
  Variables loaded;
  for_each_statement(work, [&](const Statement& statement) {
    if (statement.target && statement.value &&
        (touches_memory(statement.value) || !(used(statement.value) & loaded).empty()))
      loaded = std::move(loaded) | assigned({statement});
  });
  const Statement& test = work.back();
  if (test.kind != Statement::Kind::branch || test.body.size() != 1 || !test.other.empty() ||
      any_node(work, [&](const Expr& node) { return is_load(node) && !(used(node) & loaded).empty(); }))
    return false;
  const Expr& target = test.body[0].target;
  return target ? any_node(test.value, [&](const Expr& node) { return same(node, target); })
                : is_relaxation(test.body);
}

void require_dry_run(const Block& work, const AccessSet& access_set) {
  const auto uses_address = [](const Expr& address) {
    return evaluate(call("visit", {}, address->operands[0]->operands));
  };
  Block slice = {closure("", {}, dry_run(work, true, uses_address))};
  remove_dead_code(slice);
  const auto is_unsafe = [&](const Expr& node) {
    if (!is_load(node)) return false;
    const auto is_it = [&](const Access& access) { return access.array == variable_of(node->operands[0]); };
    const auto writes_it = [&](const Access& access) { return is_it(access) && access.store != nullptr; };
    return std::ranges::none_of(access_set.accesses, is_it) ||
           std::ranges::any_of(access_set.accesses, writes_it);
  };
  if (any_node(slice, is_unsafe)) throw unforeseeable();
}

}  // namespace perceptile::translate::compiler
