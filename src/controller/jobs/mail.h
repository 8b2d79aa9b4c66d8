#pragma once

#include <string>

#include "store/records.h"

/// The mail that jobs send. An array sends one at its first start, and one when all of it is over.
namespace muster::controller {

/// Each gives nothing if the job has asked for none. `array` is null unless the job is an element.
/// Ask for the first just before the job is launched, and for the second once it has ended.
std::optional<store::Mail> start_mail(const model::Job& job, const model::ArrayCounts* array,
                                      Instant now);
std::optional<store::Mail> end_mail(const model::Job& job, const model::ArrayCounts* array,
                                    Instant now);

/// With its headers, for `sendmail -t`. Nothing that a user wrote can add a header.
std::string as_message(const store::Mail& mail, const std::string& from);

}  // namespace muster::controller
