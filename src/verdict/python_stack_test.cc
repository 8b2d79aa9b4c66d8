#include "verdict/python_stack.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "verdict/frames.h"

namespace muster::verdict {
namespace {

using testing::ElementsAre;

constexpr std::string_view kDump = R"(Fatal Python error:
Python runtime state: initialized

Thread 0x00007f0000000b00 [pt_autograd_0] (most recent call first):
  <no Python frame>

Current thread 0x00007f0000000a00 (most recent call first):
  Garbage-collecting
  File "/opt/e/lib/python3.13/selectors.py", line 398 in select
  File "/opt/e/lib/python3.13/site-packages/torch/utils/data/dataloader.py", line ??? in __next__
  File "/home/a b/r\xe9seau\u4e2d\U0001f600.py", line 12 in train
  File "<frozen runpy>", line 88 in _run_code

Extension modules: numpy._core._multiarray_umath (total: 1)
)";

Stack python_stack(std::string_view lines) {
  return parse_python_threads("Thread 0x1 (most recent call first):\n" + std::string(lines))[1];
}

TEST(PythonStack, TheUsersLineIsFoundAmongThoseOfPackages) {
  const auto threads = parse_python_threads(kDump);
  ASSERT_EQ(threads.size(), 1U);
  const Stack& stack = threads.at(0x7f0000000a00);
  EXPECT_THAT(stack_lines(stack),
              ElementsAre("#0 select at selectors.py:398",
                          "#1 __next__ at torch/utils/data/dataloader.py:0",
                          "#2 train at réseau中😀.py:12", "#3 _run_code at <frozen runpy>:88"));
  EXPECT_EQ(program_frame(stack), &stack[2]);
}

TEST(PythonStack, AProgramThatIsInstalledStandsOutFromItsFramework) {
  const Stack stack = python_stack(
      "  File \"/e/lib/python3.11/site-packages/torch/serialization.py\", line 9 in save\n"
      "  File \"/e/lib/python3.11/site-packages/lab/loop.py\", line 40 in fit\n"
      "  File \"/e/bin/lab-train\", line 8 in <module>\n");
  EXPECT_EQ(program_frame(stack)->text(), "fit at lab/loop.py:40");
}

TEST(PythonStack, CompiledFramesLeadOnlyIfTheUserBuiltThem) {
  const Stack python = python_stack("  File \"a.py\", line 3 in main\n");
  Stack compiled{{.function = "void poke<std::function<int (int)> >(int*)",
                  .file = "ext.cc",
                  .line = 7,
                  .module = "ext.so"},
                 {.function = "PyObject_Vectorcall", .module = "python3.11"},
                 {.function = "_PyEval_EvalFrameDefault", .module = "python3.11"},
                 {.function = "__libc_start_main", .module = "libc.so.6"}};
  EXPECT_THAT(stack_lines(with_python_frames(compiled, python)),
              ElementsAre("#0 poke at ext.cc:7", "#1 main at a.py:3"));
  EXPECT_EQ(place_of(with_python_frames(compiled, python)), "idle in poke at ext.cc:7");
  compiled[0].is_installed = true;
  EXPECT_EQ(place_of(with_python_frames(compiled, python)), "idle in main at a.py:3");
  EXPECT_THAT(stack_lines(with_python_frames(compiled, {})).back(), testing::HasSubstr("py-spy"));
}

RC_GTEST_PROP(PythonStack, ADumpThatIsCutShortGivesOnlyWholeFrames, ()) {
  const Stack whole = parse_python_threads(kDump).begin()->second;
  const auto length = *rc::gen::inRange<std::size_t>(0, kDump.size());
  for (const auto& [thread, stack] : parse_python_threads(kDump.substr(0, length))) {
    for (std::size_t i = 0; i < stack.size(); ++i) RC_ASSERT(stack[i].text() == whole.at(i).text());
  }
}

RC_GTEST_PROP(PythonStack, ADamagedDumpIsStillShown,
              (const std::vector<std::pair<std::size_t, char>>& damage)) {
  std::string dump(kDump);
  for (const auto& [at, byte] : damage) dump[at % dump.size()] = byte;
  for (const auto& [thread, stack] : parse_python_threads(dump)) {
    RC_ASSERT(program_frame(stack) != nullptr);
    RC_ASSERT(contains(join(stack_lines(stack), "\n"), program_frame(stack)->text()));
  }
}

}  // namespace
}  // namespace muster::verdict
