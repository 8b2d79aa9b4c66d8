muster_program(muster SOURCES muster.cc shims.cc DEPENDS muster_cli muster_slurm muster_pbs)
muster_program(musterd SOURCES musterd.cc controller_role.cc personal_role.cc user_scope.cc
  DEPENDS muster_command muster_controller muster_agent)
add_subdirectory(portable)

file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/shims)
foreach(shim IN ITEMS
    mpirun mpiexec muster-rsh muster-health
    sbatch salloc srun sbcast squeue sinfo scancel sacct sstat scontrol sacctmgr sshare sprio
    sreport sdiag seff muster-tasks
    qsub qstat qselect qdel qrun qhold qrls qalter qsig pbsnodes pbsdsh pbstop)
  file(CREATE_LINK ../muster ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/shims/${shim} SYMBOLIC)
  install(FILES ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/shims/${shim}
          DESTINATION ${MUSTER_PROGRAMS_DIR}/shims)
endforeach()
