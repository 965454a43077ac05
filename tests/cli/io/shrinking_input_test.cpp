#include "cli/io/shrinking_input.h"

#include <gtest/gtest.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "fxfit/read/input_bytes.h"

namespace fxfit {
namespace {

TEST(ShrinkingInputDeathTest, IsAnErrorThatNamesIt) {
  const std::string path = testing::TempDir() + "shrinks-" + std::to_string(getpid());
  std::ofstream(path) << std::string(1 << 20, 'x');
  const InputBytes input(path);
  const std::string_view text = input.text().view();
  EXPECT_EQ(InputBytes(path).text().view().back(), 'x');  // Another input comes and goes.
  std::filesystem::resize_file(path, 10);
  std::filesystem::remove(path);

  const auto read_the_end = [&] {
    exit_if_an_input_shrinks();
    std::_Exit(text.back());
  };
  EXPECT_EXIT(read_the_end(), testing::ExitedWithCode(2), "shrinks-[0-9]+: it shrank while it was read");
}

TEST(ShrinkingInputDeathTest, IsNotBlamedForAnotherBusError) {
  const auto get_the_signal = [] {
    exit_if_an_input_shrinks();
    std::raise(SIGBUS);
  };
  EXPECT_EXIT(get_the_signal(), testing::KilledBySignal(SIGBUS), "");
}

}  // namespace
}  // namespace fxfit
