#pragma once

#include <cstddef>

// Input past one of these is refused. docs/inputs.md lists them.
namespace fxfit::limits {

// JSON, as a file or inflated from an archive, and anything through a pipe.
inline constexpr size_t kTextBytes = size_t{1} << 30;
// Brackets within an argument, an expression, a tree spec or a Python literal; modules within modules.
inline constexpr size_t kNesting = 128;
// Graphs within graphs.
inline constexpr size_t kGraphNesting = 24;
// The text of one symbolic size.
inline constexpr size_t kExpressionBytes = size_t{1} << 16;
inline constexpr size_t kTensorRank = 64;
inline constexpr size_t kGroupsPerKernel = 65536;
// A kernel's reachable groups times the terms of its size expressions.
inline constexpr size_t kTermsPerKernel = size_t{1} << 24;
// Tensors that a plain FX graph's nodes read without naming them, as a module's weights or a whole tuple's elements.
inline constexpr size_t kUnnamedReads = size_t{1} << 26;
// Experts in all of a graph's fused blocks together.
inline constexpr size_t kExperts = size_t{1} << 18;
// Target calls for which optimal cuts are sought, since that search is quadratic.
inline constexpr size_t kOptimalCutTargets = 20000;

}  // namespace fxfit::limits
