find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# Linked statically, so that a host needs only libc to run a shepherd.
set(OPENSSL_USE_STATIC_LIBS ON)
find_package(OpenSSL 3 REQUIRED)

# Linked statically, so that the commands that do not use them do not pay to load them.
find_library(RE2_LIBRARY libre2.a REQUIRED)
find_library(ZLIB_ARCHIVE libz.a REQUIRED)

find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)
find_package(fmt REQUIRED)
find_package(tl-expected REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(ASIO_INCLUDE_DIR asio.hpp REQUIRED)
find_path(MSGPACK_INCLUDE_DIR msgpack.hpp REQUIRED)
find_library(PAM_LIBRARY pam REQUIRED)
find_library(SQLITE_ARCHIVE libsqlite3.a REQUIRED)

pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc)
pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw)
pkg_check_modules(PMIX REQUIRED IMPORTED_TARGET pmix)

if(MUSTER_UNIT_TESTS)
  find_package(GTest REQUIRED)
  find_package(rapidcheck REQUIRED)
  enable_testing()
endif()
