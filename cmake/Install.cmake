# What is installed besides the programs. Nothing but the systemd units holds the prefix, so the rest
# may be moved afterwards.

# The links lie at first in the build folder, since install() can only copy them.
file(RELATIVE_PATH programs_from_bin /bin /${MUSTER_PROGRAMS_DIR})
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/links)
foreach(command IN ITEMS muster musterd)
  set(link ${PROJECT_BINARY_DIR}/links/${command})
  file(CREATE_LINK ${programs_from_bin}/${command} ${link} SYMBOLIC)
  install(FILES ${link} DESTINATION bin)
  install(FILES completion/muster.bash DESTINATION share/bash-completion/completions
          RENAME ${command})
  install(FILES completion/muster.fish DESTINATION share/fish/vendor_completions.d
          RENAME ${command}.fish)
endforeach()
install(FILES completion/muster.zsh DESTINATION share/zsh/site-functions RENAME _muster)

# `man` looks beside each folder on the PATH, so it finds these for build/bin too.
get_property(programs GLOBAL PROPERTY MUSTER_PROGRAMS)
set(manual ${PROJECT_BINARY_DIR}/man)
add_custom_command(OUTPUT ${manual}/man1/muster.1
  COMMAND ${CMAKE_COMMAND} -DBIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY} -DMANUAL=${manual}
          -P ${CMAKE_CURRENT_LIST_DIR}/WriteManual.cmake
  DEPENDS ${programs} ${CMAKE_CURRENT_LIST_DIR}/WriteManual.cmake
  COMMENT "Writing the manual pages" VERBATIM)
add_custom_target(manual ALL DEPENDS ${manual}/man1/muster.1)
install(DIRECTORY ${manual} DESTINATION share)
install(DIRECTORY docs DESTINATION share/doc/muster)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/muster)

install(FILES system/logind.conf DESTINATION lib/systemd/logind.conf.d RENAME muster.conf)
install(FILES system/mount.conf DESTINATION lib/systemd/system/mount.d RENAME muster.conf)
install(FILES system/tmpfiles.conf DESTINATION lib/tmpfiles.d RENAME muster.conf)
install(FILES system/needrestart.conf DESTINATION share/muster)
install(PROGRAMS system/install-units DESTINATION share/muster)
install(CODE "set(UNITS [[${PROJECT_SOURCE_DIR}/system/units]])")
install(SCRIPT ${CMAKE_CURRENT_LIST_DIR}/InstallUnits.cmake)
