#pragma once

#include <functional>
#include <span>
#include <string>

#include "fxfit/report/sink.h"

namespace fxfit {

using Render = std::function<void(Sink&)>;

// If the reader has closed the pipe, the rest is dropped quietly, and the exit code still gives the verdict.
void write_to_stdout(const Render& render);

// The file appears whole, or stays as it was. A stream that is open already, such as /dev/stderr, is added to. Does
// nothing for an empty path.
void write_to_file(const std::string& path, const Render& render);

bool is_standard_output(const std::string& path);
// As opposed to a stream, a pipe or a device.
bool is_replaced_by_writing(const std::string& path);

// Throws Error if an output would replace an input or another output.
void refuse_overwriting(std::span<const std::string> outputs, std::span<const std::string> inputs);

bool stdout_takes_colour();

}  // namespace fxfit
