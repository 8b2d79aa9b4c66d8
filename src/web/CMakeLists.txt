file(GLOB_RECURSE pages CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/pages
  pages/*.html pages/*.css pages/*.js pages/*.svg)
list(TRANSFORM pages PREPEND pages/ OUTPUT_VARIABLE page_paths)
add_custom_command(
  OUTPUT page_files.cc
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/pages "-DFILES=${pages}"
          -DOUTPUT=page_files.cc -P ${CMAKE_CURRENT_SOURCE_DIR}/embed_pages.cmake
  DEPENDS ${page_paths} embed_pages.cmake
  VERBATIM)

# The linter runs before this file has been made.
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/page_files.cc PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)

muster_library(web
  SOURCES api.cc api_jobs.cc api_site.cc fields.cc guard.cc metrics.cc page_files.cc site.cc
  TESTS web_test.cc
  DEPENDS muster_command)

# cpp-httplib is a shared library that takes our strings and throws through our code, so the two
# must use one libstdc++. Its flags change its classes, and would spoil the precompiled header.
# It also loads the shared OpenSSL, which comes first here so that the process has only that one.
pkg_check_modules(SHARED_SSL REQUIRED IMPORTED_TARGET openssl)
muster_program(muster-web
  SOURCES certificate_files.cc main.cc server.cc tls.cc
  DEPENDS PkgConfig::SHARED_SSL muster_web PkgConfig::HTTPLIB)
get_target_property(link_options muster-web LINK_OPTIONS)
list(REMOVE_ITEM link_options -static-libstdc++ -static-libgcc)
set_target_properties(muster-web PROPERTIES
  LINK_OPTIONS "${link_options}" DISABLE_PRECOMPILE_HEADERS ON)
