#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fxfit/report/report.h"

// A report as test cases.
namespace fxfit::junit {

enum class Outcome : uint8_t { kPassed, kFailed, kSkipped };

struct TestCase {
  std::string classname;
  std::string name;
  Outcome outcome = Outcome::kPassed;
  std::string message;
};

struct Suite {
  std::string name;
  std::vector<TestCase> cases;
};

// Each of the report's failures fails one case. No suite is empty, and no two cases share both their names.
std::vector<Suite> suites_of(const Report& report);

}  // namespace fxfit::junit
