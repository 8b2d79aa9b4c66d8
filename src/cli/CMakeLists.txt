muster_library(cli
  SOURCES
    check.cc dispatch.cc farm.cc gzip_file.cc launch_options.cc mpirun.cc options.cc run.cc shims.cc
    stacks.cc
  TESTS
    mpirun_test.cc help/help_test.cc slurm/layout_test.cc watch/screen_test.cc
  DEPENDS
    muster_farm ${ZLIB_ARCHIVE})
target_compile_definitions(muster_cli PUBLIC MUSTER_VERSION="${PROJECT_VERSION}")

add_subdirectory(help)
add_subdirectory(portable)
add_subdirectory(why)
add_subdirectory(cluster)
add_subdirectory(policy)
add_subdirectory(health)
add_subdirectory(shim)
add_subdirectory(slurm)
add_subdirectory(pbs)
add_subdirectory(watch)

muster_program(muster SOURCES main.cc DEPENDS muster_cli)

file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/shims)
foreach(shim IN ITEMS
    mpirun mpiexec muster-rsh muster-health
    sbatch salloc srun squeue sinfo scancel sacct sstat scontrol sacctmgr sshare sprio muster-tasks
    qsub qstat qselect qdel qrun qhold qrls qalter qsig pbsnodes pbsdsh pbstop)
  file(CREATE_LINK ../muster ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/shims/${shim} SYMBOLIC)
  install(FILES ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/shims/${shim}
          DESTINATION ${MUSTER_PROGRAMS_DIR}/shims)
endforeach()
