#include "store/store.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>
#include <sqlite3.h>

#include "os/files.h"

namespace muster::store {
namespace {

using testing::HasSubstr;

class StoreTest : public testing::Test {
 protected:
  ~StoreTest() override { os::remove_tree(folder_); }

  static model::Job job_of(const Submission& submission) {
    return {.id = submission.id,
            .name = {submission.id},
            .user = submission.user,
            .revision = {.submitted = submission.spec, .current = submission.spec}};
  }

  static Submission submission(std::uint64_t id, std::uint32_t user, const std::string& script) {
    return {JobId{id},
            UserId{user},
            script,
            {1s},
            std::make_shared<model::JobSpec>(),
            model::Payload{script}};
  }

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
  const auto entries = store->log_between(0, 5, 10).value();
  std::vector<std::uint64_t> ids;
  ids.reserve(entries.size());
  for (const model::LogEntry& entry : entries) ids.push_back(entry.id);
  EXPECT_THAT(ids, testing::ElementsAre(4, 3, 1));
}

TEST_F(StoreTest, FindsTheElementsOfAnImportedArray) {
  const auto store = std::move(*Store::open(folder_));
  const Submission array = submission(12, 5, "one");
  model::Job last = job_of(array);
  last.name.index = 1;
  last.state = model::JobState::kCancelled;
  last.ended = Instant{2s};
  model::Job first = last;
  first.id = JobId{15};
  first.name.index = 0;
  ASSERT_TRUE(store->save({.submissions = {&array}, .jobs = {{&first}, {&last}}}));
  EXPECT_THAT(store->imported_elements(first.name).value(), testing::ElementsAre(first.id));
  EXPECT_EQ(store->imported_elements({JobId{12}}).value().size(), 2U);
  EXPECT_TRUE(store->imported_elements({JobId{12}, 2}).value().empty());
}

TEST_F(StoreTest, TheLogCanBeReadInOrderOfTime) {
  const auto store = std::move(*Store::open(folder_));
  const Instant early{1s};
  const Instant late{2s};
  ASSERT_TRUE(store->save({.log = {{.at = late}, {.at = early}, {.at = late}, {.at = early}}}));
  const auto ids_before = [&](Instant at, std::uint64_t id) {
    const auto entries = store->log_before(at, id, 3).value();
    std::vector<std::uint64_t> ids(entries.size());
    std::ranges::transform(entries, ids.begin(), &model::LogEntry::id);
    return ids;
  };
  EXPECT_THAT(ids_before(kNever, 0), testing::ElementsAre(3, 1, 4));
  EXPECT_THAT(ids_before(late, 3), testing::ElementsAre(1, 4, 2));
}

TEST_F(StoreTest, LoadsOnlyWhatIsNotOverAndKeepsTheRest) {
  const Submission first = submission(1, 5, "one");
  const Submission second = submission(2, 5, "two");
  const model::Job pending = job_of(first);
  model::Job ending = job_of(second);
  {
    const auto store = std::move(*Store::open(folder_));
    ASSERT_TRUE(store->save({.submissions = {&first, &second}, .jobs = {{&pending}, {&ending}}}));
    ending.state = model::JobState::kFailed;
    ending.ended = Instant{1s};
    ASSERT_TRUE(store->save({.jobs = {{&ending}}}));
    EXPECT_THAT(Store::open(folder_).error().cause, HasSubstr("already running"));
  }
  const auto store = std::move(*Store::open(folder_));
  EXPECT_EQ(store->load()->jobs.size(), 1U);
  EXPECT_EQ(store->load()->last_id, JobId{2});
  EXPECT_EQ(store->submission_with(UserId{5}, "two").value(), JobId{2});
  EXPECT_EQ(store->submission_with(UserId{6}, "two").value(), std::nullopt);

  store->forget_payloads({2s});
  EXPECT_EQ(store->payload(JobId{1}).value().value().script, "one");
  EXPECT_FALSE(store->payload(JobId{2}).value());
  EXPECT_EQ(store->job(JobId{2}).value().value().state, model::JobState::kFailed);
}

TEST_F(StoreTest, GivesBackEveryMemberOfAJob) {
  using model::Cause;
  const Submission submitted = submission(1, 5, "x");
  const model::Step step{3,        "solve",
                         "n[1-2]", 2,
                         4,        {8, 9, 1, {{"licence", 2}}},
                         {5s},     Instant{6s},
                         {7, 8},   {4, {9s, 1, 2s, 3, 4}, {.most_read = {5, 6, "n2"}}}};
  const model::Attempt attempt{
      model::AttemptNumber{2},
      Instant{3s},
      Instant{9s},
      {{"n1", 2, {4, 100, 1, {{"licence", 2}}}, true}},
      "chem",
      1h,
      true,
      true,
      false,
      true,
      /*is_suspended=*/true,
      Instant{8s},
      /*suspend_at=*/Instant{7s},
      /*lends_cpus=*/true,
      {model::Pace::kHalf, "hot", {4s}, 2s},
      model::StopReason::kPreempted,
      ExitStatus{1, 2},
      {Cause::kAppExit, "seen"},
      true,
      {Cause::kGpu, "logged"},
      {{{.cause = Cause::kGpu, .last_words = "said", .stack = {"f"}}, true, 0, "later"}},
      {7s, 1234, 1s, 5, 6, 0s},
      /*sampled=*/{},
      {step}};
  model::Job job{JobId{1},
                 {JobId{1}},
                 UserId{5},
                 {1s},
                 job_of(submitted).revision.changed_by(model::SpecChange::of({.name = "new"})),
                 model::JobState::kFailed,
                 Instant{9s},
                 model::Hold::kAdmin,
                 Instant{2s},
                 {{.job = {JobId{9}}}},
                 Instant{2s},
                 true,
                 {"n3"},
                 {},
                 true,
                 1,
                 2,
                 3,
                 4,
                 5,
                 attempt.number,
                 {{model::AttemptNumber{1}}, attempt}};
  job.attempts[0].was_requeued = true;
  const auto store = std::move(*Store::open(folder_));
  const std::vector<ChangedStep> steps{{job.id, attempt.number, step}};
  ProfileRecord profile{job.id, attempt.number, {.tasks = {{.program = "solver"}}}};
  profile.profile.series.extend(3s, {2s, 9});
  ASSERT_TRUE(store->save(
      {.submissions = {&submitted}, .jobs = {{&job}}, .steps = steps, .profiles = {&profile}}));
  EXPECT_EQ(store->profile(job.id, attempt.number).value(), profile.profile);

  const model::Job read = store->job(job.id).value().value();
  EXPECT_EQ(wire::encode(read), wire::encode(job));
  EXPECT_EQ(*read.revision.submitted, *submitted.spec);
  EXPECT_EQ(read.event_count, 5U);
}

TEST_F(StoreTest, ListsEndedJobsInOrderFromAnyPlace) {
  const auto store = std::move(*Store::open(folder_));
  const auto save = [&](std::uint64_t id, std::uint32_t user, std::optional<Instant> ended) {
    const Submission submitted = submission(id, user, std::to_string(id));
    model::Job job = job_of(submitted);
    job.state = ended ? model::JobState::kFailed : model::JobState::kPending;
    job.ended = ended;
    ASSERT_TRUE(store->save({.submissions = {&submitted}, .jobs = {{&job}}}));
  };
  save(1, 5, Instant{9s});
  save(2, 5, Instant{3s});
  save(3, 6, Instant{3s});
  save(4, 5, std::nullopt);
  const auto ids = [&](HistoryQuery query) {
    std::string all;
    query.last = JobId{9};
    EXPECT_TRUE(store->for_each_ended(query, [&](const model::Job& job) {
      all += std::to_string(number(job.id));
      return true;
    }));
    return all;
  };
  EXPECT_EQ(ids({}), "123");
  EXPECT_EQ(ids({.after = JobId{1}}), "23");
  EXPECT_EQ(ids({.ended_since = {4s}}), "1");
  EXPECT_EQ(ids({.user = UserId{6}}), "3");
}

TEST_F(StoreTest, SavesAllOrNothing) {
  const auto store = std::move(*Store::open(folder_));
  const Submission one = submission(1, 5, "a");
  EXPECT_FALSE(store->save({.submissions = {&one, &one}}));
  EXPECT_FALSE(store->payload(JobId{1}).value());
}

TEST_F(StoreTest, RefusesALaterFormatAndNeverTakesDamageForAbsence) {
  const Submission one = submission(1, 5, "a");
  const model::Job job = job_of(one);
  ASSERT_TRUE((*Store::open(folder_))->save({.submissions = {&one}, .jobs = {{&job}}}));
  run_sql("UPDATE specs SET record = x'c1'; UPDATE payloads SET record = x'c1'");
  {
    const auto store = std::move(*Store::open(folder_));
    EXPECT_THAT(store->load().error().cause, HasSubstr("damaged"));
    EXPECT_THAT(store->job(job.id).error().cause, HasSubstr("damaged"));
    EXPECT_THAT(store->payload(job.id).error().cause, HasSubstr("damaged"));
  }
  run_sql("PRAGMA user_version = 3");
  EXPECT_THAT(Store::open(folder_).error().cause, HasSubstr("format 3"));
}

class FormatOneTest : public StoreTest {
 protected:
  // These bytes are a record of the first format. They must always read the same.
  const std::string kRecord =
      "dc001907920503cd03e8dc0020c403666974c4046d61696ec400c4000208c0c0cd0200c0c091c402"
      "6962909000cdea60c0c09000009004c4022f77c4016fc40000c40361646193000100010001049101"
      "910291039001000090000101029194c4026e31089308cd0200000101019203009204c40465786974"
      "9200c40092094d91929102c40773746172746564";

  Result<std::unique_ptr<Store>> migrate(const std::string& hex) {
    run_sql(R"(
      CREATE TABLE jobs (id, submission, live, user, ended, record);
      CREATE TABLE submissions (id, user, token, at, payload);
      CREATE TABLE log (id, at, kept, record);
      CREATE TABLE arrays (record); CREATE TABLE nodes (record); CREATE TABLE people (record);
      CREATE TABLE bookings (record); CREATE TABLE usage (record); CREATE TABLE savings (record);
      CREATE TABLE mail (record);
      CREATE INDEX live_jobs ON jobs (live); CREATE INDEX ended_jobs ON jobs (ended);
      CREATE INDEX passing_log ON log (id);
      PRAGMA user_version = 1)");
    run_sql(("INSERT INTO jobs VALUES (7, 5, 0, 1000, 0, x'" + hex + "')").c_str());
    return Store::open(folder_);
  }
};

TEST_F(FormatOneTest, ReadsARecord) {
  const auto store = std::move(migrate(kRecord).value());
  const model::Job job = store->job(JobId{7}).value().value();
  EXPECT_EQ(job.name, (model::JobName{JobId{5}, 3}));
  EXPECT_EQ(job.spec().first().per_node.memory_mib, 512U);
  EXPECT_EQ(job.spec().time_limit, 1min);
  EXPECT_EQ(job.spec().mail_to, "ada");
  EXPECT_TRUE(job.spec().core_dumps);
  EXPECT_EQ(job.state, model::JobState::kFailed);
  EXPECT_EQ(job.attempt().allocation.at(0).resources.cpus, 8U);
  EXPECT_EQ(job.attempt().status.value().code, 3);
  EXPECT_EQ(observed_verdict(job).cause, model::Cause::kAppExit);
  EXPECT_THAT(describe(store->history(job.id, 9).value().at(0), job),
              testing::ElementsAre("started"));
}

RC_GTEST_FIXTURE_PROP(FormatOneTest, ADamagedRecordIsRefusedOrGivesAJobThatCanBeShown, ()) {
  std::string hex = kRecord;
  for (int edit = 0; edit < 2; ++edit)
    hex[*rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, hex.size()))] =
        *rc::gen::elementOf(std::string("0123456789abcdef"));
  const auto store = migrate(hex);
  if (!store) return;
  static_cast<void>((*store)->for_each_ended({.last = JobId{INT64_MAX}}, [](const model::Job& job) {
    RC_ASSERT(!job.spec().components.empty() && !holds_nodes(job.state));
    return true;
  }));
}

}  // namespace
}  // namespace muster::store
