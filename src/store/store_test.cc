#include "store/store.h"

#include <gmock/gmock.h>
#include <sqlite3.h>

#include "os/files.h"

namespace muster::store {
namespace {

using testing::HasSubstr;

class StoreTest : public testing::Test {
 protected:
  ~StoreTest() override { os::remove_tree(folder_); }

  void run_sql(const char* sql) const {
    sqlite3* database = nullptr;
    sqlite3_open((folder_ + "/queue.db").c_str(), &database);
    EXPECT_EQ(sqlite3_exec(database, sql, nullptr, nullptr, nullptr), SQLITE_OK);
    sqlite3_close(database);
  }

  std::string folder_ = *os::make_private_directory("/tmp/muster-store-test.");
};

TEST_F(StoreTest, ALongLogLosesItsOldEntriesButNoNoteOrFailure) {
  const auto store = std::move(*Store::open(folder_));
  ASSERT_TRUE(store->save({.log = {{.topic = "note"}, {.topic = "old"}, {.failures = 1}, {}, {}}}));
  store->shorten_log(2);
  std::vector<std::uint64_t> ids;
  for (const LogEntry& entry : store->log_between(0, 5, 10)) ids.push_back(entry.id);
  EXPECT_THAT(ids, testing::ElementsAre(4, 3, 1));
}

TEST_F(StoreTest, LoadsOnlyWhatIsNotOverAndKeepsTheRest) {
  const Submission first{JobId{1}, UserId{5}, "a", {1s}, {.script = "one"}};
  const Submission second{JobId{2}, UserId{5}, "b", {1s}, {.script = "two"}};
  const JobRecord pending{.id = JobId{1}, .name = {JobId{1}}};
  JobRecord ending{.id = JobId{2}, .name = {JobId{2}}};
  {
    const auto store = std::move(*Store::open(folder_));
    ASSERT_TRUE(store->save({.submissions = {&first, &second}, .jobs = {&pending, &ending}}));
    ending.state = JobState::kFailed;
    ASSERT_TRUE(store->save({.jobs = {&ending}}));
    EXPECT_THAT(Store::open(folder_).error().cause, HasSubstr("already running"));
  }
  const auto store = std::move(*Store::open(folder_));
  EXPECT_EQ(store->load()->jobs.size(), 1U);
  EXPECT_EQ(store->load()->last_id, JobId{2});
  EXPECT_EQ(store->submission_with(UserId{5}, "b"), JobId{2});
  EXPECT_EQ(store->submission_with(UserId{6}, "b"), std::nullopt);

  store->forget_payloads({2s});
  EXPECT_EQ(store->payload(JobId{1})->script, "one");
  EXPECT_FALSE(store->payload(JobId{2}));
  EXPECT_EQ(store->job(JobId{2})->state, JobState::kFailed);
}

TEST_F(StoreTest, ListsEndingsInOrderFromAnyPlace) {
  const auto store = std::move(*Store::open(folder_));
  const auto ended = [](std::uint64_t id, Duration at, std::uint32_t user) {
    return JobRecord{
        .id = JobId{id}, .user = UserId{user}, .state = JobState::kFailed, .ended = Instant{at}};
  };
  const JobRecord late = ended(1, 9s, 5);
  const JobRecord early = ended(2, 3s, 5);
  const JobRecord others = ended(3, 3s, 6);
  const JobRecord pending{.id = JobId{4}};
  ASSERT_TRUE(store->save({.jobs = {&late, &early, &others, &pending}}));
  using Endings = std::vector<Ending>;
  EXPECT_EQ(store->endings_after({}, {}, 2), (Endings{{{3s}, JobId{2}}, {{3s}, JobId{3}}}));
  EXPECT_EQ(store->endings_after({{3s}, JobId{2}}, {}, 9),
            (Endings{{{3s}, JobId{3}}, {{9s}, JobId{1}}}));
  EXPECT_EQ(store->endings_after({}, UserId{6}, 9), (Endings{{{3s}, JobId{3}}}));
}

TEST_F(StoreTest, SavesAllOrNothing) {
  const auto store = std::move(*Store::open(folder_));
  const Submission one{JobId{1}, UserId{5}, "a"};
  EXPECT_FALSE(store->save({.submissions = {&one, &one}}));
  EXPECT_FALSE(store->payload(JobId{1}));
}

TEST_F(StoreTest, RefusesALaterFormatAndADamagedRecord) {
  ASSERT_TRUE(Store::open(folder_));
  run_sql("INSERT INTO jobs VALUES (1, 1, 1, 0, 0, x'c1')");
  EXPECT_THAT((*Store::open(folder_))->load().error().cause, HasSubstr("damaged"));
  run_sql("PRAGMA user_version = 2");
  EXPECT_THAT(Store::open(folder_).error().cause, HasSubstr("format 2"));
}

// These bytes are a record of the first format. They must always read the same.
TEST_F(StoreTest, ReadsARecordOfFormatOne) {
  ASSERT_TRUE(Store::open(folder_));
  run_sql(
      "INSERT INTO jobs VALUES (7, 5, 0, 1000, 0, x'"
      "dc001907920503cd03e8dc0020c403666974c4046d61696ec400c4000208c0c0cd0200c0c091c402"
      "6962909000cdea60c0c09000009004c4022f77c4016fc40000c40361646193000100010001049101"
      "910291039001000090000101029194c4026e31089308cd0200000101019203009204c40465786974"
      "9200c40092094d91929102c40773746172746564"
      "')");
  const JobRecord job = (*Store::open(folder_))->job(JobId{7}).value();
  EXPECT_EQ(job.name, (request::JobName{JobId{5}, 3}));
  EXPECT_EQ(job.request.memory_per_node_mib, 512U);
  EXPECT_EQ(job.request.time_limit, 1min);
  EXPECT_EQ(job.request.mail_to, "ada");
  EXPECT_TRUE(job.request.core_dumps);
  EXPECT_EQ(job.state, JobState::kFailed);
  EXPECT_EQ(job.seats.at(0).resources.cpus, 8U);
  EXPECT_EQ(job.status->code, 3);
  EXPECT_EQ(job.finding.cause, verdict::Cause::kAppExit);
  EXPECT_EQ(job.events.at(0).text, "started");
}

}  // namespace
}  // namespace muster::store
