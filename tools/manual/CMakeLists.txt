add_executable(fxfit_write_manual completions.cpp describe.cpp main.cpp man_page.cpp)
target_include_directories(fxfit_write_manual PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(fxfit_write_manual PRIVATE -O0)
target_link_libraries(fxfit_write_manual PRIVATE fxfit_cli)

set(outputs fxfit.1 fxfit.bash _fxfit fxfit.fish)
add_custom_command(OUTPUT ${outputs} COMMAND fxfit_write_manual DEPENDS fxfit_write_manual)
add_custom_target(manual ALL DEPENDS ${outputs})
