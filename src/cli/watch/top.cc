#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <thread>

#include "cli/cluster/commands.h"
#include "cli/watch/job_screen.h"
#include "cli/watch/live_screen.h"
#include "command/session.h"
#include "os/files.h"
#include "os/self.h"

namespace muster::cli {
namespace {

Colours colours_for(const Environment& environment) {
  const std::string_view terminal = value_of(environment, "TERM");
  if (isatty(STDOUT_FILENO) == 0 || !value_of(environment, "NO_COLOR").empty() ||
      terminal.empty() || terminal == "dumb" || terminal.starts_with("vt") ||
      terminal.ends_with("-m") || terminal.ends_with("-mono")) {
    return Colours::kNone;
  }
  return contains(terminal, "256") || environment.contains("COLORTERM") ? Colours::k256
                                                                        : Colours::k8;
}

FetchPicture pictures_of_cluster(Colours colours) {
  return [legend = std::make_shared<Legend>(colours)](client::Client& cluster,
                                                      std::optional<UserId> only) {
    return client::fetch_overview(cluster, only).map([&](client::Overview overview) -> Picture {
      return [legend, overview = std::move(overview)](Viewport& viewport) {
        legend->update(overview.started);
        return draw_screen(overview, *legend, viewport);
      };
    });
  };
}

FetchPicture pictures_of_job(const model::JobName& name, Colours colours) {
  return [=](client::Client& cluster, std::optional<UserId>) {
    return client::fetch_profile(cluster, name).map([&](client::ProfiledJob profiled) -> Picture {
      return [colours, profiled = std::move(profiled)](Viewport& viewport) {
        return draw_job_screen(profiled, os::now(), Legend(colours), viewport);
      };
    });
  };
}

/// A job that nobody has been watching is sampled seldom, and asking has it sampled afresh.
void await_fresh_sample(client::Client& cluster, const model::JobName& name) {
  constexpr Duration kFresh = 3s;
  for (Duration waited{}; waited < 2s; waited += 200ms) {
    const auto profiled = client::fetch_profile(cluster, name);
    if (!profiled || profiled->job.state != model::JobState::kRunning ||
        profiled->job.attempt().sampled > os::now() + -kFresh)
      return;
    std::this_thread::sleep_for(200ms);
  }
}

int print_profile(client::Client& cluster, const model::JobName& name) {
  const auto profiled = client::fetch_profile(cluster, name);
  if (!profiled) return command::give_up(cluster, profiled.error());
  fmt::print("{}", Json(client::to_json(*profiled, os::now())).text());
  return 0;
}

}  // namespace

int top(const Strings& arguments) {
  Duration period = 2s;
  bool is_once = false;
  bool is_mine = false;
  bool is_plain = false;
  bool as_json = false;
  const auto operands = command::parse_options(
      {.command = "muster top",
       .usage = "[OPTIONS] [JOB]",
       .about = "Shows the nodes' cores, lettered and coloured by job, with the queue below.\n"
                "With JOB, shows what that job uses, over time and by rank.\n"
                "Space refreshes, j and k scroll, m lists only your jobs, and q quits.",
       .options = {{"every", 'd', "TIME", "how often to refresh (2s)",
                    command::set_parsed(period, parse_duration)},
                   {"me", 0, "", "list only your jobs", command::set_flag(is_mine)},
                   {"once", 0, "", "print it once, as it does into a pipe",
                    command::set_flag(is_once)},
                   {"json", 0, "", "with JOB: print its usage once, as JSON",
                    command::set_flag(as_json)},
                   {"no-color", 0, "", "use letters alone, as NO_COLOR does",
                    command::set_flag(is_plain)}},
       .examples = "muster top\nmuster top --once --me\nmuster top 1234"},
      arguments);
  const auto names = operands && operands->empty() ? model::JobNames{}
                                                   : operands.and_then(command::parse_job_names);
  if (!names) return command::complain(names.error());
  if (names->size() > 1) return command::complain({.cause = "muster top shows one job at a time"});
  if (as_json && names->empty())
    return command::complain({.cause = "--json needs a job", .remedy = "see muster jobs --json"});
  if (period < 100ms) return command::complain({.cause = "--every must be at least 100ms"});

  auto cluster = command::open_cluster_for(*names);
  if (!cluster) return command::complain(cluster.error(), command::kRefused);
  if (!names->empty()) await_fresh_sample(*cluster, names->front());
  if (as_json) return print_profile(*cluster, names->front());

  Environment environment = os::own_environment();
  const Colours colours = is_plain ? Colours::kNone : colours_for(environment);
  const FetchPicture fetch =
      names->empty() ? pictures_of_cluster(colours) : pictures_of_job(names->front(), colours);
  Viewport viewport{.columns = 120};
  if (is_mine) viewport.only = UserId{geteuid()};
  auto first = fetch(*cluster, viewport.only);
  if (!first) return command::give_up(*cluster, first.error());
  // Not stdin, which the shell shares and which the loop would make non-blocking.
  auto keyboard = os::open_file("/dev/tty", O_RDONLY);
  if (is_once || !keyboard || isatty(STDOUT_FILENO) == 0 ||
      value_of(environment, "TERM") == "dumb") {
    measure_terminal(viewport);
    fmt::print("{}\n", join((*first)(viewport), "\n"));
    return 0;
  }

  environment["MUSTER_PATIENCE"] = "0";
  auto quiet = client::Client::open(environment);
  if (!quiet) return command::complain(quiet.error(), command::kRefused);
  viewport.columns = 80;
  viewport.rows = 24;
  show_live(std::move(*keyboard), std::move(*quiet), fetch, std::move(*first), viewport, period);
}

}  // namespace muster::cli
