#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/job/job.h"
#include "fxfit/analysis/plan.h"
#include "fxfit/analysis/symbol_binding.h"

// What find_plan() and maximize() share.
namespace fxfit {

inline constexpr size_t kBatchDimension = 0;
inline constexpr size_t kSequenceDimension = 1;

// The job that the user gave, and the same job at other sizes.
class Trials {
 public:
  Trials(const Graph& graph, const Settings& settings);

  [[nodiscard]] const Job& given() const { return given_; }
  // The one symbol that sets a dimension of the first input; none if it is static.
  [[nodiscard]] SymbolId symbol_of(size_t dimension) const;
  [[nodiscard]] Job with(const Job& job, SymbolId symbol, int64_t value) const;

  // Runs `check` on the job, and adds what follows from that.
  [[nodiscard]] PlanResult conclude(const Job& job, KeptChoices keeps) const;

 private:
  Model model_;
  SignatureNames signature_;
  SymbolBinding binding_;
  SymbolValues traced_;
  Job given_;
};

// A job's settings and sizes, with the figures of this run of it.
Plan plan_of(const Job& job, const RunResult& run);

}  // namespace fxfit
