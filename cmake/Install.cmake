# scikit-build-core puts these folders of a wheel into the Python environment's bin and share.
if(SKBUILD)
  set(CMAKE_INSTALL_BINDIR ${SKBUILD_SCRIPTS_DIR})
  set(CMAKE_INSTALL_DATAROOTDIR ${SKBUILD_DATA_DIR}/share)
endif()
include(GNUInstallDirs)
set(share ${CMAKE_INSTALL_DATAROOTDIR})
set(manual ${PROJECT_BINARY_DIR}/tools/manual)

# Libraries from outside the system's folders, such as conda's, are still found after installation.
set_target_properties(fxfit PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS fxfit)
install(DIRECTORY data/examples data/schemas DESTINATION ${share}/fxfit)
install(DIRECTORY docs/ TYPE DOC)
install(FILES data/copyright TYPE DOC)

install(FILES ${manual}/fxfit.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${manual}/fxfit.bash DESTINATION ${share}/bash-completion/completions RENAME fxfit)
install(FILES ${manual}/fxfit.fish DESTINATION ${share}/fish/vendor_completions.d)
install(FILES ${manual}/_fxfit DESTINATION ${share}/zsh/site-functions)
if(EXISTS /etc/debian_version AND NOT SKBUILD)
  # Under /usr, Debian's zsh looks here alone.
  install(FILES ${manual}/_fxfit DESTINATION ${share}/zsh/vendor-completions)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT ${PROJECT_NAME})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "memory and kernel fallback checks for exported PyTorch graphs")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Tells whether a model fits a device and which Inductor kernels fall back,
with no accelerator, weights or Python.")
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_STRIP_FILES ON)
include(CPack)
