#include "controller/daemon/web_desk.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "controller/daemon/log.h"
#include "os/files.h"
#include "os/self.h"
#include "request/job_text.h"

namespace muster::controller {
namespace {

constexpr std::size_t kSecretDigits = 40;
constexpr int kMostReadersPerUser = 8;
constexpr Duration kReadLimit = 20s;

/// The reader prints a JSON object, or else its complaint.
client::Reply reply_from_reader(std::optional<std::string> printed, const std::string& host) {
  if (printed && printed->starts_with('{') && printed->ends_with("}\n"))
    return client::Document{std::move(*printed)};
  constexpr std::string_view kPrefix = "muster: ";
  const bool has_complained = printed && printed->starts_with(kPrefix);
  return client::refusal({.cause = has_complained
                                       ? std::string(trim(printed->substr(kPrefix.size())))
                                       : "the log could not be read in time",
                          .place = "on " + host,
                          .remedy = "try muster logs, on a host that has the file"});
}

}  // namespace

WebDesk::WebDesk(os::Children& children, client::Location location, const std::string& folder)
    : children_(children),
      location_(std::move(location)),
      path_(folder + "/passes"),
      passes_(os::read_file(path_).value_or("")) {}

Result<client::Pass> WebDesk::on(const Caller& caller, const client::ManagePass& call) {
  auto pass = passes_.on(caller, call, os::random_hex(kSecretDigits), os::now());
  if (pass && call.verb != client::ManagePass::Verb::kShow) save();
  return pass;
}

void WebDesk::trust(const Config& config, const AgentLinks::Keys& keys) {
  vouchers_.clear();
  std::set<std::string> all;
  for (const auto& [host, key] : keys) {
    vouchers_[host] = voucher_for(key, std::ranges::count(config.admin_hosts, host) != 0);
    all.insert(vouchers_[host]);
  }
  if (passes_.keep_only(all)) save();
}

std::string WebDesk::voucher_of(const std::string& host) const {
  return vouchers_.contains(host) ? vouchers_.at(host) : "";
}

void WebDesk::save() const {
  const std::string fresh = path_ + ".new";
  const auto file = os::open_file(fresh, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  if (file && os::write_all(file->get(), passes_.saved()) && fsync(file->get()) == 0 &&
      rename(fresh.c_str(), path_.c_str()) == 0) {
    return;
  }
  const Error error = file ? system_error("cannot write " + path_) : file.error();
  unlink(path_.c_str());  // Or a restart would bring back a pass that has been used or revoked.
  log("sign-ins will not outlast this controller: " + error.text());
}

Result<void> WebDesk::read(const Caller& caller, const client::ReadOutput& call, const Books& books,
                           OnRead on_read) {
  const auto range = books.resolve(call.job);
  if (!range) return fail(range.error());
  // Another user's job could name any of the caller's files as its log.
  const auto job = books.job(range->first);
  if (!job || (!caller.is_admin && job->user != caller.user))
    return not_allowed(fmt::format("job {} is another user's", format_job_name(call.job)));
  if (readers_[caller.user] == kMostReadersPerUser)
    return fail({.cause = "too many of your logs are being read at once", .remedy = "try again"});

  os::Process reader{
      .arguments = {os::installed_file("muster"), "cluster", "read-output",
                    std::to_string(number(job->user)), format_job_name(call.job),
                    std::to_string(number(call.part)), call.from ? std::to_string(*call.from) : ""},
      .environment = {{"MUSTER_CONFIG", location_.config_file},
                      {"XDG_STATE_HOME", std::string(folder_of(location_.folder))},
                      {"MUSTER_PATIENCE", "0"}},
      .directory = "/",
      .grouping = os::Grouping::kOwnSession};
  ++readers_[caller.user];
  children_.capture(
      std::move(reader), kReadLimit,
      [this, user = caller.user, on_read = std::move(on_read)](std::optional<std::string> printed) {
        --readers_[user];
        on_read(reply_from_reader(std::move(printed), location_.host));
      });
  return {};
}

}  // namespace muster::controller
