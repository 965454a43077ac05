#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "fxfit/core/id.h"
#include "read/inductor/source_lines.h"

// As much of Python's grammar as Inductor writes in a wrapper.
namespace fxfit::wrapper {

using TermId = Id<struct TermTag>;

enum class TermKind : uint8_t {
  kName,  // With its dots: "torch.ops.aten.mm.default".
  kNumber,
  kString,       // Its text has no quotes.
  kList,         // Or a tuple.
  kCall,         // The callee, then the arguments.
  kKeyword,      // An argument's name as text, and its value.
  kIndex,        // What is indexed, and the index.
  kAttribute,    // Of what is not a name.
  kUnary,        // Its text is the operator.
  kChain,        // An operand, then any number of kOperation.
  kOperation,    // An operator as text, and its right operand.
  kConditional,  // Then, condition, else.
  kOther,        // A dict or a slice.
};

// A node of an expression's tree.
struct Term {
  TermKind kind = TermKind::kOther;
  std::string_view text = {};
  Range parts = {};
};

enum class StatementKind : uint8_t {
  kExpression,
  kAssign,
  kDel,
  kReturn,
  kAssert,
  kRaise,
  kIf,
  kElse,  // Or elif.
  kWhile,
  kWith,
  kInert,  // Such as an import, or a function that gives a kernel its grid.
  kUnreadable,
};

// A simple statement, or the head of a block, whose statements follow it with a larger indent.
struct Statement {
  StatementKind kind = StatementKind::kUnreadable;
  const SourceLine* line = nullptr;
  TermId target = {};
  TermId value = {};
};

// Holds the terms of a wrapper's functions. Their text is the source's.
class Syntax {
 public:
  // What is not in the grammar, or nests past the limit, becomes an unreadable statement.
  std::vector<Statement> parse(SourceLines lines);

  const Term& operator[](TermId id) const { return terms_[id]; }
  [[nodiscard]] std::span<const TermId> parts(TermId id) const { return terms_[id].parts.of(parts_); }
  [[nodiscard]] const IdVector<TermId, Term>& terms() const { return terms_; }

  // A call's argument, by its position or else its keyword. Nothing if it has neither.
  [[nodiscard]] TermId argument(TermId call, size_t position, std::string_view keyword = {}) const;
  [[nodiscard]] TermId keyword(TermId call, std::string_view name) const;
  // Empty for nothing.
  [[nodiscard]] std::string_view text(TermId id) const { return id ? terms_[id].text : std::string_view(); }
  [[nodiscard]] bool is(TermId id, TermKind kind) const { return id && terms_[id].kind == kind; }

 private:
  friend class Parser;

  IdVector<TermId, Term> terms_;
  std::vector<TermId> parts_;
};

}  // namespace fxfit::wrapper
