#include "translate/compiler/aggregates.hpp"

#include <algorithm>

#include "translate/compiler/flow.hpp"

namespace perceptile::translate::compiler {
namespace {

/// A structure that is read as a whole is put together from its elements, so they must be few.
constexpr int64_t max_listed_bytes = 512;

/// The structures that some loop assigns in part, and does not declare.
Variables carried_structures(const Block& block) {
  Variables found;
  for_each_statement(block, [&](const Statement& loop) {
    if (loop.kind != Statement::Kind::loop) return;
    Variables changed;
    Variables declared;
    for_each_statement(loop.body, [&](const Statement& statement) {
      const Var base = statement.target ? base_variable(statement.target) : nullptr;
      if (base == nullptr || base->type.kind != Type::Kind::record) return;
      if (statement.kind == Statement::Kind::undefine) declared.insert(base);
      if (variable_of(statement.target) == nullptr) changed.insert(base);
    });
    found = std::move(found) | (changed - declared);
  });
  return found;
}

Expr listed(const Expr& value) {
  if (!value->type.is_array()) return value;
  std::vector<Expr> elements(value->type.length);
  for (int64_t at = 0; at < value->type.length; ++at) elements[at] = listed(element(value, number(at)));
  return aggregate(value->type, std::move(elements));
}

class Splitter {
 public:
  Splitter(Var whole, const Record& record, Program& program)
      : whole_(whole), record_(record), program_(program) {}

  [[nodiscard]] bool is_possible(const Block& block) const {
    int wholes = 0;
    const bool is_pointed_to = any_node(block, [&](const Expr& node) {
      wholes += (variable_of(node) == whole_ ? 1 : 0) - (is_field(node) ? 1 : 0);
      return is(node, Node::Kind::address) && base_variable(node->operands[0]) == whole_;
    });
    for_each_statement(block, [&](const Statement& statement) { wholes -= sets_whole(statement) ? 1 : 0; });
    const auto is_long = [](const auto& field) {
      return field.second.is_array() && field.second.bytes > max_listed_bytes;
    };
    return !record_.is_union && !is_pointed_to &&
           (wholes == 0 || std::ranges::none_of(record_.fields, is_long));
  }

  void split(Block& block) {
    for (const auto& [name, type] : record_.fields)
      parts_.push_back(
          use(program_.declare(record_.fields.size() == 1 ? whole_->name : whole_->name + "_" + name, type)));
    block = with_parts_set(block);
    std::vector<Expr> members(parts_.size());
    rewrite(block, [&](const Expr& node) -> Expr {
      if (is_field(node))
        return parts_.at(std::ranges::find(record_.fields, node->text, &Field::first) -
                         record_.fields.begin());
      if (variable_of(node) != whole_) return nullptr;
      std::ranges::transform(parts_, members.begin(), listed);
      return aggregate(whole_->type, members);
    });
  }

 private:
  using Field = std::pair<std::string, Type>;

  [[nodiscard]] bool is_field(const Expr& node) const {
    return is(node, Node::Kind::field) && variable_of(node->operands[0]) == whole_;
  }
  [[nodiscard]] bool sets_whole(const Statement& statement) const {
    return statement.target && variable_of(statement.target) == whole_;
  }

  Block with_parts_set(const Block& block) {
    Block out;
    for (Statement statement : block) {
      statement.body = with_parts_set(statement.body);
      statement.other = with_parts_set(statement.other);
      if (!sets_whole(statement)) {
        out.push_back(std::move(statement));
      } else if (statement.value) {
        set_parts(statement.value, statement.line, out);
      } else {
        for (const Expr& part : parts_)
          out.push_back({.kind = Statement::Kind::undefine, .line = statement.line, .target = part});
      }
    }
    return out;
  }

  void set_parts(Expr value, int line, Block& out) {
    if (!is(value, Node::Kind::list) || used(value).contains(whole_)) {
      out.push_back(assign(use(program_.declare("new_" + whole_->name, whole_->type)), value, line));
      value = out.back().target;
    }
    for (std::size_t at = 0; at < parts_.size(); ++at) {
      const auto& [name, type] = record_.fields[at];
      const Expr member = !is(value, Node::Kind::list)  ? make({Node::Kind::field, type, name, {value}})
                          : at < value->operands.size() ? value->operands[at]
                                                        : zero_of(type);
      append(out, stores_for(parts_[at], member, line, program_));
    }
  }

  Var whole_;
  const Record& record_;
  Program& program_;
  std::vector<Expr> parts_;
};

}  // namespace

void split_structures(Function& function, Program& program) {
  Variables seen(function.parameters.begin(), function.parameters.end());
  // A field may be a structure itself.
  for (Variables left; !(left = carried_structures(function.body) - seen).empty();) {
    const Var whole = *left.begin();
    seen.insert(whole);
    Splitter splitter(whole, *std::ranges::find(program.records, whole->type.name, &Record::name), program);
    if (splitter.is_possible(function.body)) splitter.split(function.body);
  }
}

Block stores_for(const Expr& place, const Expr& value, int line, Program& program) {
  if (!place->type.is_array()) return {assign(place, value, line)};
  const bool is_list = is(value, Node::Kind::list);
  const int64_t given = is_list ? std::ssize(value->operands) : 0;
  const bool is_zero = given == 1 && value->operands[0]->type.is_number() &&
                       same(value->operands[0], number(0, value->operands[0]->type));
  Block block;
  if (given < place->type.length) {
    const Var index = program.declare("index", int_type());
    const Expr each = is_list ? zero_of(*place->type.element) : element(value, use(index));
    block.push_back(counted_loop(index, number(place->type.length),
                                 stores_for(element(place, use(index)), each, line, program), line));
  }
  for (int64_t at = 0; at < given && (!is_zero || block.empty()); ++at)
    append(block, stores_for(element(place, number(at)), value->operands[at], line, program));
  return block;
}

}  // namespace perceptile::translate::compiler
