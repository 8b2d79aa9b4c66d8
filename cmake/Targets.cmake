# Parsing the standard library is a third of the build, so it is done once. A header compiled ahead
# is used only under the same definitions, and Asio and the like stay out of it.
function(muster_precompiled name)
  file(GENERATE OUTPUT ${name}.cc CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
  target_precompile_headers(${name} PRIVATE
    <algorithm> <array> <chrono> <functional> <list> <map> <memory> <optional> <random> <set> <span>
    <string> <variant> <vector> <fmt/core.h> <tl/expected.hpp> ${ARGN})
endfunction()

muster_precompiled(common_headers)
if(MUSTER_UNIT_TESTS)
  muster_precompiled(test_headers <gmock/gmock.h> <rapidcheck/gtest.h>)
  target_link_libraries(test_headers PRIVATE GTest::gmock_main rapidcheck)
endif()

# Files are compiled and linted in batches, which halves the time: most of it goes on templates that
# they all use. So two files of one library cannot give a private name different meanings.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile files in batches")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 10)

# muster_library(NAME SOURCES ... [TESTS ...] [DEPENDS ...])
#
# Makes the static library muster_NAME and, where unit tests are on, the program NAME_test.
function(muster_library name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;TESTS;DEPENDS")
  add_library(muster_${name} STATIC ${ARG_SOURCES})
  target_include_directories(muster_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(muster_${name} PUBLIC ${ARG_DEPENDS})
  target_precompile_headers(muster_${name} REUSE_FROM common_headers)

  if(MUSTER_UNIT_TESTS AND ARG_TESTS)
    add_executable(${name}_test ${ARG_TESTS})
    set_target_properties(${name}_test PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)
    target_link_libraries(${name}_test PRIVATE muster_${name} GTest::gmock_main rapidcheck)
    target_precompile_headers(${name}_test REUSE_FROM test_headers)
    add_test(NAME ${name} COMMAND ${name}_test)
    # Set RC_PARAMS by hand to try other seeds.
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
  endif()
endfunction()

# The programs find each other by lying in one folder, here as in the build's bin.
set(MUSTER_PROGRAMS_DIR libexec/muster)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# muster_program(NAME SOURCES ... [DEPENDS ...])
#
# Those under src/ are the product, and are installed.
function(muster_program name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;DEPENDS")
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_DEPENDS})
  target_precompile_headers(${name} REUSE_FROM common_headers)

  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  if(folder MATCHES "^src/")
    install(TARGETS ${name} DESTINATION ${MUSTER_PROGRAMS_DIR})
    set_property(GLOBAL APPEND PROPERTY MUSTER_PROGRAMS ${name})
  endif()
endfunction()

# muster_freestanding_module(NAME SOURCE)
#
# A library that other people's programs load. Not linked against libc, it asks for no version of it,
# and so also loads on a host, or inside a container, that has an older one.
function(muster_freestanding_module name source)
  add_library(${name} MODULE ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${name} PRIVATE -fno-sanitize=all -fno-exceptions -fno-stack-protector)
  set_target_properties(${name} PROPERTIES LINK_OPTIONS "-nostdlib;-Wl,-z,now")
  install(TARGETS ${name} DESTINATION ${MUSTER_PROGRAMS_DIR})
endfunction()
