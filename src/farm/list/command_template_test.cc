#include "farm/list/command_template.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "os/command.h"

namespace muster::farm {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Result<Command> command_for(const Strings& words, const Table& table) {
  return CommandTemplate::parse(words, table.columns(), Shell{"/bin/bash"})
      .and_then([&](const CommandTemplate& made) {
        return made.check(table, 0).map([&] { return made.command_for(table, 0); });
      });
}

Result<Command> command_for(const Strings& words, const std::string& value) {
  return command_for(words, *Table::of_values({value}, "list"));
}

TEST(CommandTemplate, TakesPathsApart) {
  EXPECT_THAT(command_for({"p", "{.}", "{/}", "{//}", "{/.}", "{#}"}, "a.d/b c.tar.gz")->arguments,
              ElementsAre("p", "a.d/b c.tar", "b c.tar.gz", "a.d", "b c.tar", "1"));
  EXPECT_THAT(command_for({"p", "{.}", "{//}"}, ".profile")->arguments,
              ElementsAre("p", ".profile", "."));
}

TEST(CommandTemplate, NeedsNoShellForAPlainLine) {
  EXPECT_THAT(command_for({"p -o 'x {}'"}, "a;b")->arguments, ElementsAre("p", "-o", "x a;b"));
  EXPECT_THAT(command_for({"p", "-v"}, "a b")->arguments, ElementsAre("p", "-v", "a b"));
}

TEST(CommandTemplate, LeavesOtherBracesAlone) {
  EXPECT_THAT(
      command_for({"p", "{print $1}", "${HOME}", "{{x}}", "{\"a\":{}}", "{a,b}"}, "v")->arguments,
      ElementsAre("p", "{print $1}", "${HOME}", "{x}", "{\"a\":v}", "{a,b}"));
}

TEST(CommandTemplate, FindsColumnsByNameOrNumber) {
  const Table table = *Table::of_csv("Mesh,time step\nm/a.msh,0.1", "f");
  EXPECT_THAT(command_for({"p", "{mesh/.}", "{time step}", "{2}"}, table)->arguments,
              ElementsAre("p", "a", "0.1", "0.1"));
  EXPECT_THAT(command_for({"p", "-m{Msh}"}, table).error().text(),
              testing::AllOf(HasSubstr("character 3 of '-m{Msh}'"), HasSubstr("mean {Mesh}?")));
  for (const char* word : {"{}", "{3}", "{Mesh", "x"})
    EXPECT_FALSE(command_for({"p", word}, table));
}

TEST(CommandTemplate, RefusesAValueThatWouldBeReadAgain) {
  for (const Strings& words : {Strings{"eval echo {}"},
                               {"ssh", "h", "ls", "{}"},
                               {"echo $(( {} ))"},
                               {"sh -c 'echo {}' > out"},
                               {"echo echo {} | sh"},
                               {"[[ {} -gt 1 ]]"},
                               {"python3.11", "-u", "-c", "print('{}')"},
                               {"cat x | perl -ne 'print if /{}/' > out"},
                               {"awk '/{}/' data"}}) {
    EXPECT_TRUE(command_for(words, "a-1.txt")) << words[0];
    EXPECT_FALSE(command_for(words, "$(date)")) << words[0];
  }
  for (const char* line :
       {"bash job.sh {} > out", "./script --mode local {}", "grep -v x {} | wc",
        "python3 -c 'import sys' {}", "python3 tool.py -c {}", "awk -F , /x/ {}"}) {
    EXPECT_TRUE(command_for({line}, "a b")) << line;
  }
}

RC_GTEST_PROP(CommandTemplate, AShellSeesAnyValueAsOneWordOfText, ()) {
  const auto value =
      *rc::gen::container<std::string>(rc::gen::elementOf(std::string("a '\"\\$`(){}*#\n")));
  const auto words = *rc::gen::element<Strings>(
      Strings{"printf '<%s>' {};"}, Strings{"printf '<%s>' \"{}\";"},
      Strings{"printf '<%s>' '{}';"}, Strings{"printf %s \"$(printf '<%s>' '{}')\""},
      Strings{"sh", "-c", "printf '<%s>' {}"},
      Strings{"env", "A=1", "bash", "-eo", "pipefail", "-c", "printf '<%s>' \"{}\""},
      Strings{"sh -c 'printf \"<%s>\" {}'"});
  const Command command = *command_for(words, value);
  const auto ran =
      os::run_command({.arguments = command.arguments, .environment = command.variables}, 1min);
  RC_ASSERT(ran->output == "<" + value + ">");
}

}  // namespace
}  // namespace muster::farm
