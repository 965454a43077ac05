# Most of the time of a build, and of clang-tidy, goes into the same library templates in every file. So each folder of
# src/ is compiled as one unit, and the library headers that nearly every file includes are precompiled, with any that
# are given after the target.
function(fxfit_precompile target)
  # A compiler cache saves more, and gives up on both.
  if(CMAKE_CXX_COMPILER_LAUNCHER)
    return()
  endif()
  target_precompile_headers(${target} PRIVATE <algorithm> <functional> <map> <optional> <span> <string> <variant>
                            <vector> <absl/container/flat_hash_map.h> <fmt/format.h> ${ARGN})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE path)
    if(path MATCHES "^src/(.+)/[^/]+\\.cpp$")
      string(MAKE_C_IDENTIFIER ${CMAKE_MATCH_1} folder)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
    endif()
  endforeach()
endfunction()
