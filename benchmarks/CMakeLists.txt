find_package(benchmark REQUIRED)

add_executable(inner_loops ablations.cpp main.cpp phases.cpp synthetic_export.cpp workload.cpp)
target_include_directories(inner_loops PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(inner_loops PRIVATE fxfit_read fxfit_report simdjson::simdjson benchmark::benchmark)

add_executable(bare_parse bare_parse.cpp)
target_link_libraries(bare_parse PRIVATE simdjson::simdjson)

add_executable(measure_process measure_process.cpp)

# The linker drops libraries that nothing calls, so the empty program is given the very ones that fxfit kept.
set(kept_libraries ${CMAKE_CURRENT_BINARY_DIR}/kept_libraries.rsp)
add_custom_command(OUTPUT ${kept_libraries} DEPENDS fxfit VERBATIM
                   COMMAND ${CMAKE_OBJDUMP} -p $<TARGET_FILE:fxfit> | sed -n "s/^ *NEEDED */-l:/p" > ${kept_libraries})
add_executable(empty_program empty_program.cpp ${kept_libraries})
target_link_options(empty_program PRIVATE LINKER:--no-as-needed @${kept_libraries})
set_target_properties(empty_program PROPERTIES LINK_DEPENDS ${kept_libraries})

add_custom_target(benchmarks DEPENDS fxfit inner_loops bare_parse measure_process empty_program)
