add_custom_target(fuzzers)

add_library(fxfit_fuzz_support STATIC exercise.cpp)
target_include_directories(fxfit_fuzz_support PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fxfit_fuzz_support PUBLIC fxfit_read fxfit_report)

file(GLOB targets CONFIGURE_DEPENDS *_fuzzer.cpp)
foreach(source IN LISTS targets)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fxfit_fuzz_support)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name})
endforeach()
