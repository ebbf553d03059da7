# `cmake --install`, and the Debian package that the target `package` makes.
if(NOT TARGET redferry-export OR NOT TARGET redferry-import)
  return()
endif()

install(TARGETS redferry-export redferry-import DESTINATION bin)
install(FILES deploy/systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME redferry.conf)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/redferry OPTIONAL)
install(DIRECTORY docs DESTINATION share/doc/redferry)
install(DIRECTORY deploy DESTINATION share/doc/redferry
  REGEX "/deploy/(demo|install-packages|package|systemd)$" EXCLUDE)
foreach(program redferry-export redferry-import)
  install(FILES deploy/package/completion.bash DESTINATION share/bash-completion/completions
    RENAME ${program})
endforeach()

# Made while installing: the units name the prefix, which `--prefix` can still change.
install(CODE "set(source \"${PROJECT_SOURCE_DIR}\")\nset(build \"${CMAKE_BINARY_DIR}\")")
install(CODE [[
  set(made "${build}/installed")
  get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
  foreach(unit redferry-export@.service redferry-import@.service)
    file(READ "${source}/deploy/systemd/${unit}" text)
    string(REPLACE "=/usr/bin/" "=${prefix}/bin/" text "${text}")
    file(WRITE "${made}/lib/systemd/system/${unit}" "${text}")
  endforeach()
  execute_process(RESULT_VARIABLE failed
    COMMAND "${source}/deploy/package/write-manuals" "${build}/bin" "${made}/share/man")
  if(failed)
    message(FATAL_ERROR "Could not write the manual pages")
  endif()
  file(INSTALL "${made}/" DESTINATION "${prefix}" NO_SOURCE_PERMISSIONS MESSAGE_NEVER)
  file(REMOVE_RECURSE "${made}")
]])

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The redferry project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "replicate PostgreSQL and Redshift tables into Redshift")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "redferry-export stages copies and changes on S3 or in a directory, and
redferry-import loads them exactly once into Redshift or PostgreSQL.")
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "tdsodbc | odbc-mariadb | odbc-postgresql")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
  ${PROJECT_SOURCE_DIR}/deploy/package/postinst ${PROJECT_SOURCE_DIR}/deploy/package/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
