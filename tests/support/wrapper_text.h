#pragma once

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>
#include <vector>

namespace fxfit::test {

// A small wrapper as Inductor writes them. Its tensors are vectors of bytes, so that a size is its memory.
struct WrapperText {
  std::string body;                  // Its first line is the fifth. `new(N)` allocates N bytes.
  std::string inputs = "x=new(10)";  // Separated by spaces. `n=4` is a number.
  std::string id = "0_inference";
  std::string definitions = {};

  [[nodiscard]] std::string text() const {
    const auto allocate = [](const std::string& code, const char* function) {
      std::string result;
      size_t done = 0;
      for (size_t at = 0; (at = code.find("new(", done)) != std::string::npos;) {
        const size_t end = code.find(')', at);
        result += fmt::format("{}{}(({}, ), (1, ), device='npu', dtype=torch.uint8)", code.substr(done, at - done),
                              function, code.substr(at + 4, end - at - 4));
        done = end + 1;
      }
      return result + code.substr(done);
    };
    std::string names;
    std::string harness;
    for (const absl::string_view piece : absl::StrSplit(inputs, ' ')) {
      const std::string input(piece);
      names += input.substr(0, input.find('=')) + ", ";
      harness += "    " + allocate(input, "rand_strided") + "\n";
    }
    return fmt::format(
        "# AOT ID: ['{}']\ndef call(args):\n    {}= args\n    args.clear()\n    {}\n{}\ndef get_args():\n{}", id, names,
        absl::StrReplaceAll(allocate(body, "empty_strided"), {{"\n", "\n    "}}),
        allocate(definitions, "empty_strided"), harness);
  }
};

}  // namespace fxfit::test
