#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace fxfit {

struct InputFile {
  std::string path;
  bool was_named;  // As opposed to found in a folder.
};

// The paths in order, each folder replaced by the files under it, sorted by path. Links to folders are not followed.
std::vector<InputFile> list_input_files(std::span<const std::string> paths);

// Runs the action, putting the file's name before any error.
void with_file_named(const std::string& path, const std::function<void()>& action);

}  // namespace fxfit
