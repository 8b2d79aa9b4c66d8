#include "controller/jobs/mail.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/host_list.h"
#include "model/usage_advice.h"

namespace muster::controller {
namespace {

store::Mail new_mail(const model::Job& job, Instant now, std::string_view event_text) {
  const std::string subject =
      fmt::format("{} {} ({}) {}", job.name.index ? "Array" : "Job", number(job.name.id),
                  printable(job.spec().name), event_text);
  return {.id = fmt::format("{}.{}.{}.{}", number(job.id), number(job.last_attempt),
                            label(job.state), now.since_epoch.count()),
          .to = job.spec().mail_to,
          .subject = subject,
          .body = subject + ".\n\n",
          .written = now};
}

void add_line(store::Mail& mail, std::string_view heading, std::string_view text) {
  mail.body += fmt::format("{:<13}{}\n", heading, printable(text));
}

/// Encodes a header by RFC 2047, unless it is plain text.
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

store::Mail mail_about_job(const model::Job& job, Instant now) {
  const bool is_cancelled = job.state == model::JobState::kCancelled;
  store::Mail mail =
      new_mail(job, now, fmt::format("{}{}", is_cancelled ? "was " : "", label(job.state)));
  if (const model::ShortVerdict& verdict = best_verdict(job); !verdict.summary.empty())
    add_line(mail, "Verdict:", fmt::format("{} [{}]", verdict.summary, label(verdict.cause)));
  if (const model::Attempt& attempt = job.attempt(); attempt.status) {
    add_line(mail, "Exit code:", std::to_string(attempt.status->shell_code()));
    add_line(mail, "Nodes:", fold_hosts(nodes_of(attempt)));
    add_line(mail, "Ran for:", format_duration(elapsed(attempt, now)));
    add_line(mail, "CPU time:", format_duration(attempt.usage.cpu_time));
    add_line(mail, "Efficiency:", fmt::format("{:.0f}%", 100 * efficiency(attempt).value_or(0)));
    add_line(mail, "Peak memory:", format_bytes(attempt.usage.peak_memory_bytes));
    add_line(mail, "Request:", "it " + usage_line(job, now));
  }
  add_line(mail, "Directory:", job.spec().workdir);
  mail.body += fmt::format("\nFor more: muster why {0}, muster logs {0}\n", number(job.id));
  return mail;
}

store::Mail mail_about_array(const model::Job& last, const model::ArrayCounts& array, Instant now) {
  store::Mail mail = new_mail(last, now, array.unsuccessful == 0 ? "completed" : "failed");
  add_line(mail,
           "Completed:", fmt::format("{} of {}", array.size - array.unsuccessful, array.size));
  add_line(mail, "Directory:", last.spec().workdir);
  mail.body += fmt::format("\nFor more: muster why {0}, muster jobs {0}\n", number(array.id));
  return mail;
}

}  // namespace

std::optional<store::Mail> start_mail(const model::Job& job, const model::ArrayCounts* array,
                                      Instant now) {
  if (!job.spec().mail_on.begin || (array != nullptr ? array->has_started : job.has_begun))
    return std::nullopt;
  store::Mail mail = new_mail(job, now, "has begun");
  add_line(mail, "Nodes:", fold_hosts(nodes_of(job.attempt())));
  add_line(mail, "Waited:", format_duration(std::max(now - job.submitted, 0ms)));
  add_line(mail, "Directory:", job.spec().workdir);
  return mail;
}

std::optional<store::Mail> end_mail(const model::Job& job, const model::ArrayCounts* array,
                                    Instant now) {
  if (array != nullptr && array->unfinished != 0) return std::nullopt;
  const bool is_bad =
      array != nullptr ? array->unsuccessful != 0 : job.state != model::JobState::kCompleted;
  const model::MailOn& on = job.spec().mail_on;
  if (!on.end && !(on.fail && is_bad)) return std::nullopt;
  return array != nullptr ? mail_about_array(job, *array, now) : mail_about_job(job, now);
}

std::string as_message(const store::Mail& mail, const std::string& from) {
  return fmt::format(
      "{}To: {}\nSubject: {}\nAuto-Submitted: auto-generated\nMIME-Version: 1.0\n"
      "Content-Type: text/plain; charset=UTF-8\nContent-Transfer-Encoding: 8bit\n\n{}",
      from.empty() ? "" : fmt::format("From: {}\n", printable(from)), printable(mail.to),
      as_header(mail.subject), mail.body);
}

}  // namespace muster::controller
