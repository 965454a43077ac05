#include "read/inductor/kernel_json.h"

#include <gmock/gmock.h>

#include "support/errors.h"
#include "support/files.h"

namespace fxfit {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

// "name:line" for each kernel.
std::vector<std::string> places(std::string text) {
  std::vector<std::string> found;
  for (const KernelMeta& kernel : read_kernel_json(PaddedText::of(text))) {
    EXPECT_FALSE(kernel.identity);
    found.push_back(fmt::format("{}:{}", kernel.name, kernel.line.value_or(0)));
  }
  return found;
}

std::string error_in(const std::string& text) {
  return test::error_from([&] { places(text); });
}

TEST(KernelJson, ReadsAnObjectAnArrayAndLines) {
  EXPECT_THAT(places("\n{\"axis_names\": [\n{}\n],\n\"kernel_name\": \"\\u00e9\"}\n"), ElementsAre("é:2"));
  EXPECT_THAT(places("[{\"kernel_name\": \"a\"},\n{\"group_enabled\": false}]"), ElementsAre("a:1", "(unnamed):2"));
  EXPECT_THAT(places("\r\n{\"kernel_name\": \"a\"}\r\n \r\n{\"kernel_name\": \"a\"}"), ElementsAre("a:2", "a:4"));
  EXPECT_THAT(places("[]"), ElementsAre());
}

TEST(KernelJson, TakesTheNumbersThatPythonWrites) {
  EXPECT_THAT(places(R"({"x": [NaN, Infinity, -Infinity, 1e-07, 123456789012345678901234], "kernel_name": "a"})"),
              ElementsAre("a:1"));
}

TEST(KernelJson, RefusesWhatIsNotJsonEvenInAKeyThatItIgnores) {
  for (const char* value : {"tru", "nope", "[1 2]", "{\"a\"}", "1x", "'a'", "[1,]", ""}) {
    EXPECT_THAT(error_in(fmt::format(R"({{"kernel_name": "a", "x": {}}})", value)), HasSubstr("line 1")) << value;
  }
}

TEST(KernelJson, ACutRecordOrTrailingTextIsAnErrorWithItsLine) {
  const std::string record = "{\"kernel_name\": \"a\"}\n";
  EXPECT_THAT(error_in(record + record + "{\"kernel_name\": \"b"), AllOf(HasSubstr("line 3"), HasSubstr("cut short")));
  EXPECT_THAT(error_in(record + "{\"x\": [\n" + record), AllOf(HasSubstr("line 2"), HasSubstr("cut short")));
  EXPECT_THAT(error_in(record + "done"), AllOf(HasSubstr("line 2"), HasSubstr("more text")));
  EXPECT_THAT(error_in(record + record + "done"), HasSubstr("line 3"));
}

TEST(KernelJson, ARecordThatIsNoKernelIsAnError) {
  for (const char* record : {"7", "null", "[]", "{}", R"({"name": "b"})"}) {
    EXPECT_THAT(error_in(fmt::format("[{{\"kernel_name\": \"a\"}},\n{}]", record)),
                HasSubstr("record 2, on line 2, is no kernel"));
  }
}

TEST(KernelJson, DeepNestingIsRefused) {
  EXPECT_THAT(error_in(R"({"kernel_name": )" + std::string(100'000, '[') + std::string(100'000, ']') + "}"),
              HasSubstr("limit of 128"));
}

TEST(KernelJson, EveryCutOfAnArrayIsAnError) {
  const std::string text = test::source_file("data/examples/kernels.json");
  ASSERT_EQ(places(text).size(), 4U);
  for (size_t size = 0; size < text.rfind(']'); ++size) EXPECT_NE(error_in(text.substr(0, size)), "(no error)") << size;
}

TEST(KernelJson, TellsAKernelsKeysFromAGraphs) {
  EXPECT_TRUE(is_kernel_key("group_enabled"));
  EXPECT_FALSE(is_kernel_key("nodes"));
}

}  // namespace
}  // namespace fxfit
