cmake_minimum_required(VERSION 3.18)
project(redferry VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(REDFERRY_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(LIBS REQUIRED IMPORTED_TARGET
  glib-2.0 libpq libcurl libcrypto libcjson libconfig libzstd zlib expat libmicrohttpd)
find_library(CSV_LIBRARY csv REQUIRED)

add_compile_options(-Wall -Wextra -Wconversion -Werror)
add_compile_definitions(_GNU_SOURCE REDFERRY_VERSION="${PROJECT_VERSION}"
  GLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_68 GLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_68)
if(REDFERRY_SANITIZE)
  add_compile_options(-fsanitize=${REDFERRY_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${REDFERRY_SANITIZE})
endif()

file(GLOB_RECURSE common_sources CONFIGURE_DEPENDS common/*.c)
add_library(common STATIC ${common_sources})
target_include_directories(common PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(common PUBLIC PkgConfig::LIBS ${CSV_LIBRARY} Threads::Threads m)

# Everything but main() is a library, so that unit tests and fuzzers can link it.
function(add_program folder program)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  if(sources)
    add_library(${folder} STATIC ${sources})
    target_link_libraries(${folder} PUBLIC common)
  endif()
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/main.c)
    add_executable(${program} ${folder}/main.c)
    target_link_libraries(${program} PRIVATE ${folder})
  endif()
endfunction()

add_program(exporter redferry-export)
add_program(importer redferry-import)

include(cmake/tests.cmake OPTIONAL)
include(cmake/package.cmake OPTIONAL)
