#include "farm/list/task_list.h"

#include <gmock/gmock.h>

namespace muster::farm {
namespace {

using testing::ElementsAre;
using testing::StartsWith;

Result<TaskList> list_of(const std::string& text, const NeedOptions& need_options = {}) {
  const Shell shell = Shell::of("/bin/sh", {{"BASH_FUNC_module%%", "() { :; }"}});
  return TaskList::of_commands(*Table::of_lines(text, "f"), need_options, shell);
}

Strings arguments_of(const std::string& line) { return list_of(line)->command_of({}).arguments; }

TEST(TaskList, UsesAShellOnlyForShellSyntax) {
  EXPECT_THAT(arguments_of(R"( p a=1 'b $c' "d;e" f\ g)"),
              ElementsAre("p", "a=1", "b $c", "d;e", "f g"));
  for (const char* line : {"p > f", "p $x", "p \"$x\"", "p *", "A=1 p", "cd d", "exit 3", "p ~",
                           "p # why", "p {a,b}", "module load x", "p 'open"}) {
    EXPECT_THAT(arguments_of(line), ElementsAre("/bin/sh", "-c", line));
  }
}

TEST(TaskList, MendsTypographyOutsideQuotes) {
  EXPECT_THAT(arguments_of("p\u00A0\u2013n \u2014seed \u201Ca b\u201D 1\u20132 '\u2013x'"),
              ElementsAre("p", "-n", "--seed", "a b", "1\u20132", "\u2013x"));
}

TEST(TaskList, ADirectiveHoldsUntilTheNext) {
  const auto list =
      list_of("a\n#MUSTER -c 4 --memory=1.5G\nb\n# note\nc\n#MUSTER\nd", {{"gpus", "1"}});
  ASSERT_EQ(list->size(), 4U);
  EXPECT_EQ(list->needs_of(TaskId{2}),
            (wire::Needs{.cpus = 4, .memory_bytes = 1536 * kMiB, .gpus = 1}));
  EXPECT_EQ(list->needs_of(TaskId{3}), wire::Needs{.gpus = 1});
  for (const char* bad : {"#MUSTER --memory 4", "#MUSTER --cpu 1", "#MUSTER --cpus", "p \\"}) {
    EXPECT_THAT(list_of(std::string("a\n") + bad + "\nb").error().text(), StartsWith("f:2: "));
  }
}

TEST(TaskList, NeedsMayComeFromColumns) {
  const auto list = [](const char* csv) {
    return TaskList::of_template({"p", "{x}"}, *Table::of_csv(csv, "f"), {{"cpus", "{n}"}}, {});
  };
  EXPECT_EQ(list("x,n\na,\nb,3")->needs_of(TaskId{1}).cpus, 3U);
  EXPECT_THAT(list("x,n\na,1\nb,many").error().text(), StartsWith("f:3: --cpus: "));
}

TEST(TaskList, KeysFollowCommandsAndNotPositions) {
  const auto before = list_of("a\nb\na")->keys();
  const auto after = list_of("new\n b \na\na\na")->keys();
  EXPECT_NE(before[0], before[2]);
  EXPECT_THAT(before, ElementsAre(after[2], after[1], after[3]));
  EXPECT_EQ(number(before[0]), 0xAF63DC4C8601EC8C);  // Stored journals depend on it.
}

}  // namespace
}  // namespace muster::farm
