#include "cli/io/input_files.h"

#include <algorithm>
#include <filesystem>

#include "fxfit/core/error.h"

namespace fxfit {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> files_under(const std::string& folder) {
  std::vector<std::string> files;
  try {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
      std::error_code broken_link;
      if (entry.is_regular_file(broken_link)) files.push_back(entry.path().string());
    }
  } catch (const fs::filesystem_error& error) {
    fail("{}: cannot search it: {}", error.path1().empty() ? folder : error.path1().string(), error.code().message());
  }
  std::sort(files.begin(), files.end());
  return files;
}

}  // namespace

std::vector<InputFile> list_input_files(std::span<const std::string> paths) {
  std::vector<InputFile> files;
  for (const std::string& path : paths) {
    std::error_code unreadable;  // Opening it reports that.
    if (path == "-" || !fs::is_directory(path, unreadable)) {
      files.push_back({path, true});
      continue;
    }
    for (std::string& found : files_under(path)) files.push_back({std::move(found), false});
  }
  return files;
}

void with_file_named(const std::string& path, const std::function<void()>& action) {
  const std::string name = path == "-" ? "standard input" : path;
  try {
    action();
  } catch (const Error& error) {
    throw error.at(name);
  } catch (const std::bad_alloc&) {
    fail("{}: there is not enough memory to read it", name);
  }
}

}  // namespace fxfit
