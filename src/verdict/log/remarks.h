#pragma once

#include "verdict/log/culprit.h"
#include "verdict/log/findings.h"

/// The lines under a verdict's headline. Each part is bounded, and repeats nothing.
namespace muster::verdict::log {

void add_once(Strings& lines, std::string line);
void add_quotes(Verdict& verdict, const std::vector<Evidence>& quotes);

/// Notes something alarming that did not make the job fail.
void note_harmless(Verdict& verdict, const Finding& finding, const Findings& findings);

/// Notes that "146557.1" is the job's second step, which puzzles those who started only one.
void note_step(Verdict& verdict, std::string_view step);

/// The first thing that went wrong after the step that `root` belongs to, or null.
const Finding* first_of_later_step(const Findings& findings, const Finding* root);

std::string describe_with_words(const Finding& finding, const Findings& findings);

/// "line 12", or "job.err:12 and 3 more".
std::string place_of(const Finding& finding, const Findings& findings);

/// Sorts a finding other than the root into proof, fallout or a side note.
void account_for(Verdict& verdict, const Finding& other, const Finding& root,
                 const RanksAndHosts& guilty, const Findings& findings);

}  // namespace muster::verdict::log
