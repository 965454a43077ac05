# Compiles files into a target, for embedded_file(). The assembler includes them, which costs no compile time.
function(fxfit_embed target)
  set(DEFINITIONS "")
  set(LOOKUPS "")
  foreach(path IN LISTS ARGN)
    cmake_path(GET path FILENAME name)
    string(MAKE_C_IDENTIFIER "fxfit_file_${name}" symbol)
    # The hash changes the generated source with the file, which a compiler cache would not notice otherwise.
    file(MD5 ${path} hash)
    string(APPEND DEFINITIONS "FXFIT_EMBED(${symbol}, \"${path}\", \"${hash}\")\n")
    string(APPEND LOOKUPS "  if (name == \"${name}\") return {${symbol}, ${symbol}_end};\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embedded.cpp.in embedded.cpp @ONLY)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
  # Link-time optimization, which many distributions turn on, loses the symbols that top-level assembly defines.
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp PROPERTIES COMPILE_OPTIONS -fno-lto)
endfunction()
