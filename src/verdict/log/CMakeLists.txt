file(GLOB rule_files CONFIGURE_DEPENDS rules/*.toml)
add_custom_command(
  OUTPUT builtin_rules.cc
  COMMAND ${CMAKE_COMMAND} "-DFILES=${rule_files}" -DOUTPUT=builtin_rules.cc
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed_rules.cmake
  DEPENDS ${rule_files} embed_rules.cmake
  VERBATIM)

muster_library(verdict_log
  SOURCES
    builtin_rules.cc culprit.cc decoder.cc diagnosis.cc excerpts.cc explain.cc explain_failure.cc
    findings.cc literal_index.cc pattern.cc recogniser.cc remarks.cc root_cause.cc rule.cc status.cc
    surroundings.cc testimony.cc wording.cc
    words/alarms.cc words/last_words.cc words/line.cc words/message.cc words/origin.cc
    words/transcript.cc words/vocabulary.cc
  TESTS
    decoder_test.cc diagnosis_test.cc excerpts_test.cc judge_with_logs_test.cc recogniser_test.cc
    rule_test.cc words/last_words_test.cc
  DEPENDS muster_verdict)
target_link_libraries(muster_verdict_log PRIVATE ${RE2_LIBRARY} Threads::Threads)

# The linter runs before this file has been made.
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/builtin_rules.cc PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)

# Every byte of a log passes through loops in these, which g++ vectorises only at -O3.
set_source_files_properties(literal_index.cc recogniser.cc PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
