# What `cmake --install` installs, and the .deb that `cpack` makes of it.

include(GNUInstallDirs)

install(TARGETS keyhole)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md LICENSE TYPE DOC)
# systemd reads lib/, whatever the platform calls its folder of libraries.
install(FILES packaging/systemd/keyhole.service DESTINATION lib/systemd/system)
install(FILES packaging/systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME keyhole.conf)
install(FILES packaging/systemd/keyhole.env DESTINATION ${CMAKE_INSTALL_DATADIR}/keyhole)

# The program prints its own man page and completions, each time that it is linked.
if(NOT CMAKE_CROSSCOMPILING)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${generated})
  add_custom_command(TARGET keyhole POST_BUILD VERBATIM
                     COMMAND keyhole --generate man > ${generated}/keyhole.1
                     COMMAND gzip -9nf ${generated}/keyhole.1
                     COMMAND keyhole --generate bash > ${generated}/keyhole.bash
                     COMMAND keyhole --generate zsh > ${generated}/keyhole.zsh
                     COMMAND keyhole --generate fish > ${generated}/keyhole.fish)

  install(FILES ${generated}/keyhole.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${generated}/keyhole.bash RENAME keyhole
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install(FILES ${generated}/keyhole.fish
          DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
  install(FILES ${generated}/keyhole.zsh RENAME _keyhole
          DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
  # Debian's zsh looks in site-functions only under /usr/local.
  install(FILES ${generated}/keyhole.zsh RENAME _keyhole
          DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT
    "Keyhole maintainers <maintainers@users.noreply.keyhole.example>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "S3 read proxy that seeks Hudi metadata files by key")
set(CPACK_PACKAGE_DESCRIPTION
    "keyhole turns keys into the block ranges of an HFile, merges the ranges by a
rule that you choose, and tells every request the calls and bytes that it cost.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
foreach(script postinst prerm postrm)
  list(APPEND CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/packaging/deb/${script})
endforeach()
include(CPack)
