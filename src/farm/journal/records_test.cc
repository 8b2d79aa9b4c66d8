#include "farm/journal/records.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace muster::farm {
namespace {

TaskRecord any_task() {
  TaskRecord task{.is_done = *rc::gen::arbitrary<bool>(),
                  .key = TaskKey{*rc::gen::arbitrary<std::uint64_t>()},
                  .task = TaskId{*rc::gen::inRange(0U, 1000U)},
                  .host = "n1",
                  .exit_code = *rc::gen::inRange(0, 256),
                  .command = *rc::gen::container<std::string>(rc::gen::inRange(' ', '~'))};
  for (const auto offset : *rc::gen::arbitrary<std::vector<std::uint8_t>>())
    task.out.add(offset, "ab");
  if (!task.is_done) task.cause = "app-exit";
  return task;
}

std::optional<Record> read_back(const std::string& line) {
  return parse_record(std::string_view(line).substr(0, line.size() - 1));
}

RC_GTEST_PROP(Records, SurviveWriting, ()) {
  const TaskRecord task = any_task();
  RC_ASSERT(std::get<TaskRecord>(*read_back(line_of(task))) == task);
}

RC_GTEST_PROP(Records, StayOneLineWhateverTheCommand, (const std::string& command)) {
  const std::string line = line_of(TaskRecord{.is_done = true, .command = command});
  RC_ASSERT(line.find('\n') == line.size() - 1);
  RC_ASSERT(read_back(line).has_value());
}

RC_GTEST_PROP(Records, ShowAnyChangedByte, ()) {
  std::string line = line_of(any_task());
  char& byte = line[*rc::gen::inRange<std::size_t>(8, line.size() - 1)];
  byte = *rc::gen::distinctFrom(byte);
  RC_ASSERT(!read_back(line).has_value());
}

TEST(Records, LaterKindsAndFieldsArePassedOver) {
  const auto sealed = [](std::string_view body) {
    return parse_record(fmt::format("{:08x}\t{}", checksum_of(body), body));
  };
  EXPECT_TRUE(std::holds_alternative<UnknownRecord>(*sealed("novelty\t1")));
  EXPECT_EQ(std::get<ListRecord>(*sealed("list\t3\tff\tmore")).size, 3U);
  EXPECT_FALSE(sealed("list\t3"));
}

}  // namespace
}  // namespace muster::farm
