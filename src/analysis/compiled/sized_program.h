#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fxfit/analysis/bound_sizes.h"
#include "fxfit/analysis/settings.h"
#include "fxfit/model/program.h"

namespace fxfit {

// A program with a value for each symbol: the given one, else its forward's, else the example's, else its upper bound.
class SizedProgram {
 public:
  using Shape = std::optional<std::vector<int64_t>>;

  // The program must outlive it.
  SizedProgram(const Program& program, const Settings& settings, const SizedProgram* forward = nullptr);

  const Program& operator*() const { return *program_; }
  const Program* operator->() const { return program_; }
  [[nodiscard]] const std::map<std::string, std::optional<int64_t>>& dims() const { return dims_; }
  [[nodiscard]] const std::vector<std::string>& dims_at_example() const { return dims_at_example_; }

  [[nodiscard]] Shape shape(const ProgramTensor& tensor) const;
  // Throws Error for a negative size, or one past 63 bits.
  [[nodiscard]] Bytes bytes(AllocationId id) const;
  [[nodiscard]] ProgramUnknown why_unknown(AllocationId id) const;

 private:
  void apply_bounds();
  [[nodiscard]] Shape evaluate(Range sizes) const;

  const Program* program_;
  SymbolValues symbols_;
  IdVector<ExprId, std::optional<int64_t>> integers_;
  std::map<std::string, std::optional<int64_t>> dims_;
  std::vector<std::string> dims_at_example_;
};

}  // namespace fxfit
