# Runs at installation. Copies each library that `program` and `module` load, but glibc's own, into `folder`.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${program} MODULES ${module} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|m|pthread|rt)\\.so")
foreach(library IN LISTS libraries)
  # Under the name by which it is loaded, and with no links, which a wheel cannot hold.
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} file)
  file(INSTALL ${file} DESTINATION ${folder} RENAME ${name})
endforeach()
