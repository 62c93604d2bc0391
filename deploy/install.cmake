# `cmake --install`, and the Debian package that `cpack` makes.
include(GNUInstallDirs)
set(here ${CMAKE_CURRENT_LIST_DIR})

# Debian keeps BoringSSL in a folder that the loader does not search. Linking with the final path also
# spares the built binary CMake's padding, an empty entry that would search the working directory.
set_target_properties(twostep PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)

set(man_page ${PROJECT_BINARY_DIR}/twostep.1)
configure_file(${here}/twostep.1.in ${man_page} @ONLY)
file(ARCHIVE_CREATE OUTPUT ${man_page}.new PATHS ${man_page} FORMAT raw COMPRESSION GZip)
file(RENAME ${man_page}.new ${man_page}.gz)  # One test reconfigures while another installs.

install(TARGETS twostep)
install(FILES ${man_page}.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${here}/systemd/twostep.service DESTINATION lib/systemd/system)
install(PROGRAMS ${here}/certbot/hook.sh DESTINATION ${CMAKE_INSTALL_DATADIR}/twostep RENAME certbot-hook)
install(DIRECTORY ${here}/monitoring DESTINATION ${CMAKE_INSTALL_DATADIR}/twostep)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY config DESTINATION ${CMAKE_INSTALL_DOCDIR} FILES_MATCHING PATTERN *.yaml)
install(FILES ${here}/systemd/twostep.yaml DESTINATION ${CMAKE_INSTALL_DOCDIR}/config RENAME service.yaml)
if(TWOSTEP_HTTP3_BUNDLE)
  install(DIRECTORY ${TWOSTEP_HTTP3_BUNDLE}/licenses DESTINATION ${CMAKE_INSTALL_DOCDIR})
endif()

# Only the package writes to /etc, since dpkg keeps an operator's edits and `cmake --install` would not.
install(FILES ${here}/systemd/twostep.yaml DESTINATION /etc/twostep COMPONENT etc EXCLUDE_FROM_ALL)
set(CPACK_INSTALL_CMAKE_PROJECTS
  ${PROJECT_BINARY_DIR} twostep Unspecified /
  ${PROJECT_BINARY_DIR} twostep etc /)

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_PACKAGE_CONTACT "The twostep project")
set(CPACK_PACKAGE_DESCRIPTION "twostep terminates TLS in front of HTTP and TCP servers. It chooses AES-GCM or
ChaCha20-Poly1305 for each client, from that client's hello.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION httpd)
if(TWOSTEP_HTTP3_BUNDLE)
  # Names the versions that are linked in, which no upgrade of the system reaches. CPack has no setting for
  # this field, so it follows another as a second line.
  file(STRINGS ${TWOSTEP_HTTP3_BUNDLE}/sources static_sources)
  list(JOIN static_sources ", " static_sources)
  string(APPEND CPACK_DEBIAN_PACKAGE_SECTION "\nStatic-Built-Using: ${static_sources}")
endif()
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, passwd")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS certbot)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
  ${here}/debian/conffiles ${here}/debian/postinst ${here}/debian/prerm ${here}/debian/postrm)
include(CPack)
