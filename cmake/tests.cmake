# One cmocka program for each file in tests/unit, built by the target unit-tests and run by ctest.
pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND)
  return()
endif()

enable_testing()
add_custom_target(unit-tests)
file(GLOB unit_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/unit/*.c)
foreach(source IN LISTS unit_sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/unit)
  target_link_libraries(${name} PRIVATE $<TARGET_NAME_IF_EXISTS:exporter>
    $<TARGET_NAME_IF_EXISTS:importer> common PkgConfig::CMOCKA)
  add_dependencies(unit-tests ${name})
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "G_SLICE=always-malloc;AWS_EC2_METADATA_DISABLED=true")
endforeach()

# The program through which tests/transport calls the store and the queue.
add_executable(transport-driver EXCLUDE_FROM_ALL tests/drivers/transport.c)
set_target_properties(transport-driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/unit)
target_link_libraries(transport-driver PRIVATE common)
add_dependencies(unit-tests transport-driver)

include(${CMAKE_CURRENT_LIST_DIR}/fuzz.cmake)
