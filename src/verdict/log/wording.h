#pragma once

#include <string>
#include <string_view>

#include "verdict/log/culprit.h"
#include "verdict/log/findings.h"

namespace muster::verdict::log {

/// Fills in {who}, {where} and {what} in one of a rule's sentences.
std::string fill_in(std::string_view sentence, const Finding& finding,
                    const RanksAndHosts& involved);

/// What the finding says happened: "rank 16 on n3104 was killed by SIGSEGV (segmentation fault)".
std::string describe(const Finding& finding, const RanksAndHosts& involved);

/// What to do about it, from its rule or else from its cause.
std::string advise(const Finding& finding, const RanksAndHosts& involved, const LogFile& file);

/// What to do about a failure that the program's own words explain, or fail to.
std::string advise_on(const LastWords& words);

/// Whether `describe` has to leave out some of the hosts' names.
bool abridges_hosts(const RanksAndHosts& involved);

}  // namespace muster::verdict::log
