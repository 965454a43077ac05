#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

// What there is to say of the modules at which a graph is cut.
namespace fxfit {

struct NoDefaultTarget {};

struct UnmatchedTarget {
  enum class Obstacle : uint8_t { kNone, kNoClasses, kNoBaseClasses, kExpertsAreFused };

  std::string pattern;
  Obstacle obstacle = Obstacle::kNone;
  std::vector<std::string> names;  // Of the graph's classes and modules.
};

// A pattern whose modules the top-level graph never calls.
struct UncalledTarget {
  std::string pattern;
  bool is_nested = false;  // A nested graph calls them.
};

struct NoTargetIsCalled {
  UncalledTarget first;
};

using TargetFinding = std::variant<NoDefaultTarget, UnmatchedTarget, UncalledTarget, NoTargetIsCalled>;

}  // namespace fxfit
