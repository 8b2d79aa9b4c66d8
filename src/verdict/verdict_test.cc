#include "verdict/verdict.h"

#include <gtest/gtest.h>

namespace muster::verdict {
namespace {

TEST(Verdict, EveryCauseHasALabelThatReadsBack) {
  for (const Cause cause : all_causes()) EXPECT_EQ(from_label<Cause>(label(cause)), cause);
}

TEST(Verdict, RendersTheCauseFirstAndEscapesControlCharacters) {
  const Verdict verdict{.cause = Cause::kAppExit,
                        .summary = "rank 1 on n1 exited with status 3",
                        .advice = "read its output",
                        .evidence = {{.text = "\x1B[31mbad", .file = "a.log", .line = 7}}};
  EXPECT_EQ(render(verdict),
            "muster: rank 1 on n1 exited with status 3 [app-exit, the program's fault]\n"
            "  evidence: a.log:7: \\x1b[31mbad\n"
            "  next:     read its output\n");
}

}  // namespace
}  // namespace muster::verdict
