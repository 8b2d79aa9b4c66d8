# cmake -DBIN=FOLDER -DMANUAL=FOLDER -P WriteManual.cmake
#
# Asks each command for its page. The page of a group names the commands that it has.
function(write_page program)
  execute_process(COMMAND ${BIN}/${program} ${ARGN} --help=manual
                  OUTPUT_VARIABLE page COMMAND_ERROR_IS_FATAL ANY)
  string(JOIN "-" name ${program} ${ARGN})
  if(NOT page MATCHES "^\\.TH [^ ]+ ([0-9])")
    message(FATAL_ERROR "${name} gave no manual page: it must call parse_options or dispatch first")
  endif()
  file(WRITE ${MANUAL}/man${CMAKE_MATCH_1}/${name}.${CMAKE_MATCH_1} "${page}")
  string(REGEX MATCHALL "\" command: [^\n]+" commands "${page}")
  list(TRANSFORM commands REPLACE ".* " "")
  foreach(command IN LISTS commands)
    write_page(${program} ${ARGN} ${command})
  endforeach()
endfunction()

file(REMOVE_RECURSE ${MANUAL})
write_page(musterd)
write_page(muster)
