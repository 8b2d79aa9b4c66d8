cmake_minimum_required(VERSION 3.25)
project(Muster VERSION 0.2.0 LANGUAGES CXX)

option(MUSTER_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(MUSTER_UNIT_TESTS "Build the unit tests" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

# Each folder may include only from those listed before it.
foreach(folder IN ITEMS
    base os resource model dialect verdict schedule health wire protocol config store importer
    client shepherd launch farm controller agent command cli slurm pbs web main)
  add_subdirectory(src/${folder})
endforeach()
add_subdirectory(bench)

include(cmake/Install.cmake)
