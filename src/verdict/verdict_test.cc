#include "verdict/verdict.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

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

RC_GTEST_PROP(RenderedVerdict, ReadsBackWhole, ()) {
  const auto line =
      rc::gen::nonEmpty(rc::gen::container<std::string>(rc::gen::element('a', '[', ']', ',')));
  const Verdict verdict{
      .cause = *rc::gen::element(Cause::kAppExit, Cause::kAppAbort, Cause::kAppCrash),
      .blame = *rc::gen::element(std::optional<Blame>(), std::optional(Blame::kUnknown),
                                 std::optional(Blame::kRequest)),
      .summary = *line,
      .last_words = *line + ": " + *line,
      .advice = *line,
      .evidence = {{*line}, {*line}},
      .stack = *rc::gen::container<Strings>(line),
      .notes = {*line}};
  RC_ASSERT(parse_rendered(render(verdict)) == verdict);
}

RC_GTEST_PROP(RenderedVerdict, IsReadFromAnyPartOfItselfOrRefused, ()) {
  std::string text =
      render({.cause = Cause::kGpu, .summary = "a: b", .advice = "c", .notes = {"d", "e"}});
  const auto position = rc::gen::inRange<std::size_t>(0, text.size());
  text.erase(*position, *position);
  const auto verdict = parse_rendered(text);
  if (verdict) RC_ASSERT(verdict->cause == Cause::kGpu);
}

}  // namespace
}  // namespace muster::verdict
