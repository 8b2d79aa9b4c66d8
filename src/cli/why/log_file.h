#pragma once

#include <string>

#include "base/error.h"
#include "base/text.h"
#include "verdict/log/diagnosis.h"

namespace muster::cli {

/// Feeds a file, or stdin for "-", to `diagnosis`, unpacking gzip on the way. Adds to `notes` if
/// only a part could be read.
Result<void> read_log(const std::string& path, verdict::log::Diagnosis& diagnosis, Strings& notes);

/// Feeds what a job has added to its output file after the offset `start`, or only the end of that
/// if it is huge. False if the lines could not be numbered.
bool read_job_output(const std::string& path, std::uint64_t start,
                     verdict::log::Diagnosis& diagnosis);

/// For quotes from the end of a file, whose lines have been counted from there.
void drop_line_numbers(verdict::Verdict& verdict);

}  // namespace muster::cli
