#pragma once

#include <string>

#include "store/records.h"

/// The mail that jobs send. An array sends one at its first start, and one when all of it is over.
namespace muster::controller {

store::Mail letter_of_start(const store::JobRecord& job, Instant now);
store::Mail letter_of_end(const store::JobRecord& job, Instant now);
store::Mail letter_of_end(const store::JobRecord& last, const store::ArrayRecord& array,
                          Instant now);

/// With its headers, for `sendmail -t`. Nothing that a user wrote can add a header.
std::string as_message(const store::Mail& mail, const std::string& from);

}  // namespace muster::controller
