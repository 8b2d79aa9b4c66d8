muster_library(client
  SOURCES client.cc job_keeper.cc job_text.cc json.cc listing.cc overview.cc profile.cc submission.cc
  TESTS submission_test.cc
  DEPENDS muster_config)
