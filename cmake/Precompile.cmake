# Precompiles the library headers that nearly every file includes, and any that are given after the target.
function(fxfit_precompile target)
  # A compiler cache saves more, and gives up on files that use a precompiled header.
  if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
    target_precompile_headers(${target} PRIVATE <algorithm> <functional> <map> <optional> <span> <string> <variant>
                              <vector> <absl/container/flat_hash_map.h> <fmt/format.h> ${ARGN})
  endif()
endfunction()
