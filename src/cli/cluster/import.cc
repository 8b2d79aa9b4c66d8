// muster cluster import. The importer decides, and this reads Slurm's files and writes Muster's.
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/host_list.h"
#include "cli/cluster/commands.h"
#include "cli/cluster/new_cluster.h"
#include "command/session.h"
#include "importer/convert.h"
#include "importer/history.h"
#include "os/files.h"
#include "os/self.h"
#include "os/users.h"
#include "store/queue_files.h"
#include "store/store.h"

namespace muster::cli {
namespace {

constexpr std::size_t kMostSettingsBytes = 64 * kMiB;
constexpr std::size_t kMostHistoryBytes = 4096 * kMiB;
constexpr std::size_t kJobsSavedTogether = 10'000;
constexpr std::size_t kPlacesPrinted = 3;

struct ImportRequest {
  importer::Sources sources;
  std::string folder{config::kSystemFolder};
  std::string jobs;
  std::optional<std::uint32_t> next_job;
  bool writes_config = true;
  bool writes_queue = true;
};

Result<std::string> read_slurm_settings(const std::string& path) {
  const bool is_missing = access(path.c_str(), F_OK) != 0 && errno == ENOENT;
  return os::read_file(path, kMostSettingsBytes).map_error([&](Error error) {
    if (is_missing) error.kind = Error::Kind::kNotFound;
    return error;
  });
}

std::optional<schedule::UserInfo> look_up_user(const std::string& name) {
  const auto user = os::find_user(name);
  if (!user) return std::nullopt;
  return schedule::UserInfo{UserId{user->uid}, user->name, os::groups_of(*user)};
}

/// slurmctld saves its counter at the start of job_state, which may be large.
std::optional<std::uint64_t> slurm_next_job(const std::string& state_folder) {
  const auto file = os::open_file(state_folder + "/job_state", O_RDONLY | O_NONBLOCK);
  std::string start;
  if (file) os::read_some(file->get(), start);
  return importer::next_job_id_in(start);
}

/// Fills a new queue with Slurm's history, its counter, and its marks on nodes and queues.
class QueueFiller {
 public:
  QueueFiller(store::Store& store, const config::Config& config) : store_(store), config_(config) {}

  /// Gives a sentence on what the queue holds.
  Result<std::string> fill(const ImportRequest& request, importer::Conversion& conversion) {
    auto history = request.jobs.empty() ? importer::History{} : save_jobs(request.jobs);
    if (!history) return fail(history.error());
    std::vector<importer::Note>& notes = conversion.notes;
    notes.insert(notes.end(), history->notes.begin(), history->notes.end());

    const auto saved =
        request.next_job ? *request.next_job : slurm_next_job(conversion.state_folder);
    const std::uint64_t next =
        std::max({saved.value_or(1), conversion.marks.first_job_id, number(history->last_id) + 1});
    if (!saved) {
      notes.push_back({importer::Fate::kChanged, conversion.state_folder + "/job_state",
                       "the next job's id",
                       fmt::format("It cannot be read here, so ids go on from {}. Give --next-job "
                                   "the NEXT_JOB_ID of scontrol show config.",
                                   next)});
    }
    return save_rest(*history, conversion.marks, JobId{next - 1}).map([&] {
      return fmt::format("{} of history; the next job will be {}", count_of(history->jobs, "job"),
                         next);
    });
  }

 private:
  Result<importer::History> save_jobs(const std::string& path) {
    const auto take = [this](model::Job job) {
      jobs_.push_back(std::move(job));
      return jobs_.size() < kJobsSavedTogether ? Result<void>() : flush();
    };
    auto saved = os::read_file(path, kMostHistoryBytes);
    if (!saved) return fail(saved.error());
    auto history = importer::read_history(path, as_unix_text(std::move(*saved)), config_.policy,
                                          look_up_user, take);
    if (const auto flushed = flush(); !flushed) return fail(flushed.error());
    return history;
  }

  Result<void> flush() {
    std::vector<store::Submission> submissions;
    submissions.reserve(jobs_.size());
    store::Changes changes;
    for (const model::Job& job : jobs_) {
      changes.jobs.push_back({&job});
      if (!job.revision.submitted) continue;
      submissions.push_back({.id = job.name.id,
                             .user = job.user,
                             .at = job.submitted,
                             .spec = job.revision.submitted});
      changes.submissions.push_back(&submissions.back());
    }
    auto saved = store_.save(changes);
    jobs_.clear();
    return saved;
  }

  Result<void> save_rest(importer::History& history, const importer::Marks& marks, JobId last) {
    // The controller lists a member among the shares once it knows their id.
    for (const schedule::Group& group : config_.policy.groups) {
      for (const auto& [name, share] : group.member_shares) {
        if (!history.users.contains(name)) history.users[name] = look_up_user(name);
      }
    }
    const store::ClusterRecord cluster{.id = os::random_hex(16),
                                       .epoch = store::fresh_epoch(),
                                       .skipped_to = last,
                                       .stopped_queues = marks.stopped_queues,
                                       .closed_queues = marks.closed_queues};
    store::Changes changes{.cluster = &cluster};
    std::vector<store::NodeRecord> nodes;
    nodes.reserve(marks.drained.size());
    for (const auto& [name, reason] : marks.drained) {
      nodes.push_back({.name = name, .drained_for = reason, .drained_by = UserId{0}});
      changes.nodes.push_back(&nodes.back());
    }
    for (const auto& [name, user] : history.users) {
      if (user) changes.users.push_back(&*user);
    }
    for (const auto& [key, record] : history.usage) changes.usage.push_back(&record);
    return store_.save(changes);
  }

  store::Store& store_;
  const config::Config& config_;
  std::vector<model::Job> jobs_;
};

Result<void> check_has_no_queue(const config::Config& config) {
  Strings signs{config.id_file()};
  for (const std::string& host : os::list_directory(config.state_folder))
    signs.push_back(store::database_in(config.state_folder + "/" + host));
  const auto found = std::ranges::find_if(signs, os::exists);
  if (found == signs.end()) return {};
  return fail({"this cluster has a queue already", *found,
               "an import needs a new cluster; for a trial, give --to another folder"});
}

/// The queue is built aside, and gets its name only once it is whole.
Result<std::string> write_queue(const ImportRequest& request, const config::Config& config,
                                importer::Conversion& conversion) {
  const std::string folder = config.queue_folder(short_host_name(config.controller));
  const auto lock =
      os::make_directories(folder, 0755).and_then([&] { return store::lock_queue(folder); });
  if (!lock) return fail(lock.error());
  auto draft = check_has_no_queue(config).and_then(
      [&] { return os::make_private_directory(folder + "/import."); });
  if (!draft) return draft;
  const auto filled =
      store::Store::open(*draft).and_then([&](const std::unique_ptr<store::Store>& store) {
        return QueueFiller(*store, config).fill(request, conversion);
      });
  const std::string whole = *draft + "/whole.db";
  const std::string path = store::database_in(folder);
  const auto installed = filled
                             .and_then([&](const auto&) {
                               return store::copy_database(store::database_in(*draft), whole);
                             })
                             .and_then([&] { return os::install_file(whole, path); });
  os::remove_tree(*draft);
  return installed.map([&] { return fmt::format("Wrote {}, with {}.\n", path, *filled); });
}

/// Prints the notes that need the administrator, and saves them all.
Result<void> report_notes(std::vector<importer::Note> notes, const std::string& path) {
  std::ranges::stable_sort(notes, {}, &importer::Note::fate);
  const auto unneeded = std::ranges::find(notes, importer::Fate::kUnneeded, &importer::Note::fate);
  fmt::print("{}", importer::format_notes({notes.begin(), unneeded}, kPlacesPrinted));
  return os::replace_file(path, importer::format_notes(notes, SIZE_MAX), 0644).map([&] {
    fmt::print("{} has all of that, and {} that Muster does not need.\n", path,
               count_of(static_cast<std::size_t>(notes.end() - unneeded), "setting"));
  });
}

Result<void> import_cluster(const ImportRequest& request) {
  const std::string file = request.folder + "/muster.toml";
  if (request.writes_config && os::exists(file)) {
    return fail({.cause = file + " is there already",
                 .remedy = "give --to another folder, or --only queue to add just the history"});
  }
  auto conversion = importer::convert(request.sources, read_slurm_settings);
  if (!conversion) return fail(conversion.error());
  const std::string text = conversion->toml + "\n" + optional_settings();
  const auto config = request.writes_config
                          ? config::parse_config(text, "the imported muster.toml", request.folder)
                          : config::load_config({file, request.folder});
  if (!config) return fail(config.error());
  if (auto is_new = check_has_no_queue(*config); !is_new) return is_new;
  if (auto made = os::make_directories(request.folder, 0755); !made) return made;

  if (!request.writes_config) conversion->notes.clear();
  const auto queue = request.writes_queue
                         ? write_queue(request, *config, *conversion)
                         : "Before the controller first starts, import again with --only queue.\n";
  if (!queue) return fail(queue.error());
  Result<void> done;
  if (request.writes_config || !conversion->notes.empty())
    done = report_notes(
        conversion->notes,
        request.folder + (request.writes_config ? "/slurm-import.txt" : "/slurm-import-queue.txt"));
  fmt::print("{}", *queue);
  if (request.writes_queue && !config->is_controller_host(os::host_name()))
    fmt::print("The controller looks for that file on {}, which is not this host.\n",
               config->controller);
  return done && request.writes_config ? write_new_cluster(request.folder, text, *config) : done;
}

}  // namespace

int cluster_import(const Strings& arguments) {
  ImportRequest request;
  const auto choose_part = [&](std::string_view part) -> Result<void> {
    if (part != "config" && part != "queue") return fail({.cause = "this must be config or queue"});
    request.writes_config = part == "config";
    request.writes_queue = part == "queue";
    return {};
  };
  const auto operands = command::parse_options(
      {.command = "muster cluster import",
       .usage = "SLURM_CONF [OPTIONS]",
       .about =
           "Makes a cluster from Slurm's files: muster.toml, a key for each host, and a queue "
           "whose\n"
           "job ids go on from Slurm's. It lists each setting that it cannot carry over. It only\n"
           "reads Slurm's files, and never replaces a muster.toml or a queue.",
       .options = {{"to", 0, "DIR", "where to write them (default: /etc/muster)",
                    command::set_text(request.folder)},
                   {"accounts", 0, "FILE", "accounts, shares and limits, from sacctmgr dump",
                    command::set_text(request.sources.accounts)},
                   {"qos", 0, "FILE", "QOS, from sacctmgr --parsable2 list qos",
                    command::set_text(request.sources.qos)},
                   {"jobs", 0, "FILE", "history and usage, from sacct --parsable2",
                    command::set_text(request.jobs)},
                   {"next-job", 0, "ID", "the next job's id (default: from Slurm's saved state)",
                    command::set_count(request.next_job, 1, UINT32_MAX)},
                   {"login", 0, "HOSTS", "other hosts from which users submit",
                    command::set_parsed(request.sources.login_hosts, expand_hosts)},
                   {"only", 0, "PART", "write only the config with its keys, or only the queue",
                    choose_part}},
       .examples = "muster cluster import /etc/slurm/slurm.conf --to trial\n"
                   "muster cluster import /etc/slurm/slurm.conf --accounts dump.cfg --qos qos.txt "
                   "--only config\n"
                   "muster cluster import /etc/slurm/slurm.conf --jobs jobs.txt --only queue"},
      arguments);
  if (!operands) return command::complain(operands.error());
  if (operands->size() != 1 || request.folder.empty())
    return command::complain({.cause = "muster cluster import takes the path of slurm.conf",
                              .remedy = "see muster cluster import --help"});
  const importer::Sources& given = request.sources;
  if ((!request.writes_queue && (!request.jobs.empty() || request.next_job)) ||
      (!request.writes_config &&
       !(given.accounts.empty() && given.qos.empty() && given.login_hosts.empty()))) {
    return command::complain(
        {.cause = "with --only, some of these options would do nothing",
         .remedy = "--jobs and --next-job are for the queue, and the others for the config"});
  }
  request.sources.slurm_conf = operands->front();
  request.sources.own_host = short_host_name(os::host_name());
  request.folder = absolute_folder(request.folder);
  const auto done = import_cluster(request);
  return done ? 0 : command::complain(done.error(), command::kRefused);
}

}  // namespace muster::cli
