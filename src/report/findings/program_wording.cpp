#include "report/findings/program_wording.h"

#include <algorithm>

#include "fxfit/core/text.h"
#include "report/findings/subjects/subjects.h"

namespace fxfit {
namespace {

using enum Severity;

std::string describe_cause(const ProgramUnknown& unknown) {
  using enum ProgramUnknown::Cause;
  constexpr std::string_view kDebugAdvice = "check the folder that TORCH_COMPILE_DEBUG=1 writes";
  const std::string subject = excerpt(unknown.subject);
  switch (unknown.cause) {
    case kStatement: return fmt::format("fxfit does not understand '{}'", subject);
    case kCutShort: return "the wrapper ends before it returns; give the whole file";
    case kNoPython: return "there is no Python wrapper; compile without cpp_wrapper";
    case kLimit: return "the wrapper runs more statements, or nests them deeper, than fxfit follows";
    case kSize: return fmt::format("the wrapper gives no size for {}; {}", subject, kDebugAdvice);
    case kDType: return fmt::format("the wrapper gives no dtype for {}; {}", subject, kDebugAdvice);
    case kExampleOnly: return fmt::format("the size of {} is known only at the example; leave out --dim", subject);
    case kSymbol: return fmt::format("there is no bound on the size {0}; give --dim {0}=N", subject);
  }
  return {};
}

}  // namespace

std::string program_place(const ProgramResult& program) {
  return program.line > 1 ? fmt::format("{}:{}", program.path, program.line) : program.path;
}

std::string program_subject(const ProgramResult& program) {
  return program.step_peak_bytes ? "training step" : fmt::format("{} program", spelling(program.kind));
}

std::vector<Statement> statements(const ProgramResult& program, const Settings& settings) {
  std::vector<Statement> said;
  said.reserve(program.unknowns.size());
  for (const ProgramUnknown& unknown : program.unknowns) {
    said.push_back(
        say(kUnknown, "{}{}", unknown.line > 0 ? fmt::format("line {}: ", unknown.line) : "", describe_cause(unknown)));
  }
  if (!program.unmodelled_ops.empty()) said.push_back(state_unmodelled(program.unmodelled_ops));
  if (program.is_judged_with_forward()) return said;
  if (!program.dims_at_example.empty()) {
    said.push_back(
        {kCaveat,
         fmt::format("{} left at the example; give the largest with --dim",
                     list_names(program.dims_at_example) + (program.dims_at_example.size() == 1 ? " is" : " are")),
         "a size is left at its example"});
  }
  if (program.kind == ProgramKind::kInference) return said;
  if (!program.partner) {
    const std::string brief =
        fmt::format("no {} program was found", program.kind == ProgramKind::kForward ? "backward" : "forward");
    said.push_back(
        {kCaveat, brief + " for it, and a training step needs more than either; check both together", brief});
  }
  if (!settings.step_state_bytes) {
    said.push_back({kCaveat,
                    "what a step holds outside its graphs, such as the optimizer's state, is not counted; give "
                    "--step-state SIZE",
                    "no optimizer state is counted"});
  }
  return said;
}

std::optional<Statement> state_several_steps(const std::vector<ProgramResult>& programs) {
  const int64_t steps = std::ranges::count(programs, ProgramKind::kForward, &ProgramResult::kind);
  if (steps < 2) return std::nullopt;
  const std::string brief = fmt::format("{} forward programs are each judged alone", steps);
  return Statement{
      kCaveat,
      brief + "; if graph breaks made them of one step, what they save adds up, so compile with fullgraph=True", brief};
}

}  // namespace fxfit
