#include "controller/jobs/letters.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/host_list.h"

namespace muster::controller {
namespace {

store::Mail letter(const store::JobRecord& job, Instant now, std::string_view news) {
  const std::string subject = fmt::format("{} {} ({}) {}", job.name.index ? "Array" : "Job",
                                          number(job.name.id), printable(job.request.name), news);
  return {.id = fmt::format("{}.{}.{}.{}", number(job.id), number(job.attempt), label(job.state),
                            now.since_epoch.count()),
          .to = job.request.mail_to,
          .subject = subject,
          .body = subject + ".\n\n",
          .written = now};
}

void add_line(store::Mail& mail, std::string_view heading, std::string_view text) {
  mail.body += fmt::format("{:<13}{}\n", heading, printable(text));
}

/// As RFC 2047 has it, if it is not plain.
std::string as_header(std::string_view text) {
  constexpr std::size_t kWordBytes = 48;
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
  if (std::ranges::all_of(text, is_plain) && !contains(text, "=?")) return std::string(text);
  std::string header = "=?UTF-8?Q?";
  std::size_t word_start = header.size();
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool begins_character = (byte & 0xC0) != 0x80;
    if (begins_character && header.size() - word_start > kWordBytes) {
      header += "?=\n =?UTF-8?Q?";
      word_start = header.size();
    }
    header += std::isalnum(byte) != 0 ? std::string(1, c) : fmt::format("={:02X}", byte);
  }
  return header + "?=";
}

}  // namespace

store::Mail letter_of_start(const store::JobRecord& job, Instant now) {
  store::Mail mail = letter(job, now, "has begun");
  add_line(mail, "Nodes:", fold_hosts(nodes_of(job)));
  add_line(mail, "Waited:", format_duration(std::max(now - job.submitted, 0ms)));
  add_line(mail, "Directory:", job.request.workdir);
  return mail;
}

store::Mail letter_of_end(const store::JobRecord& job, Instant now) {
  const bool is_cancelled = job.state == store::JobState::kCancelled;
  store::Mail mail =
      letter(job, now, fmt::format("{}{}", is_cancelled ? "was " : "", label(job.state)));
  const store::Finding& finding = best_finding(job);
  if (!finding.summary.empty()) {
    add_line(mail, "Verdict:", fmt::format("{} [{}]", finding.summary, label(finding.cause)));
  }
  if (job.status) {
    add_line(mail, "Exit code:", std::to_string(job.status->shell_code()));
    add_line(mail, "Nodes:", fold_hosts(nodes_of(job)));
    add_line(mail, "Ran for:", format_duration(elapsed(job, now)));
    add_line(mail, "CPU time:", format_duration(job.usage.cpu_time));
    add_line(mail, "Efficiency:", fmt::format("{:.0f}%", 100 * efficiency(job).value_or(0)));
    add_line(mail, "Peak memory:", format_bytes(job.usage.peak_memory_bytes));
  }
  add_line(mail, "Directory:", job.request.workdir);
  mail.body += fmt::format("\nFor more: muster why {0}, muster logs {0}\n", number(job.id));
  return mail;
}

store::Mail letter_of_end(const store::JobRecord& last, const store::ArrayRecord& array,
                          Instant now) {
  store::Mail mail = letter(last, now, array.unsuccessful == 0 ? "completed" : "failed");
  add_line(mail,
           "Completed:", fmt::format("{} of {}", array.size - array.unsuccessful, array.size));
  add_line(mail, "Directory:", last.request.workdir);
  mail.body += fmt::format("\nFor more: muster why {0}, muster jobs {0}\n", number(array.id));
  return mail;
}

std::string as_message(const store::Mail& mail, const std::string& from) {
  return fmt::format(
      "{}To: {}\nSubject: {}\nAuto-Submitted: auto-generated\nMIME-Version: 1.0\n"
      "Content-Type: text/plain; charset=UTF-8\nContent-Transfer-Encoding: 8bit\n\n{}",
      from.empty() ? "" : fmt::format("From: {}\n", printable(from)), printable(mail.to),
      as_header(mail.subject), mail.body);
}

}  // namespace muster::controller
