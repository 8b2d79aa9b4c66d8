#include <fmt/core.h>

#include <algorithm>

#include "base/host_list.h"
#include "client/listing.h"
#include "dialect/job_variables.h"
#include "dialect/slurm_options.h"
#include "dialect/slurm_values.h"
#include "model/spec_text.h"
#include "os/files.h"
#include "os/self.h"
#include "slurm/commands.h"
#include "slurm/descriptions.h"
#include "slurm/scontrol_keys.h"
#include "slurm/spelling.h"

namespace muster::slurm {
namespace {

using Part = model::SpecChange::Part;
using Words = std::span<const std::string>;
using namespace scontrol_keys;

Result<void> show_hosts(std::string_view entity, Words names) {
  std::string list = join(names, ",");
  if (names.empty()) list = value_of(os::own_environment(), "SLURM_JOB_NODELIST");
  if (list.starts_with('/')) {
    const auto saved = os::read_file(list);
    if (!saved) return fail(saved.error());
    list = as_plain_text(*saved);
    std::ranges::replace(list, '\n', ',');
  }
  const auto hosts = expand_hosts(list);
  if (!hosts) return fail(hosts.error());
  if (hosts->empty()) return fail({.cause = "host list is empty"});
  fmt::print("{}\n", is(entity, "hostnames")  ? join(*hosts, "\n")
                     : is(entity, "hostlist") ? dialect::fold_in_order(*hosts)
                                              : fold_hosts(*hosts));
  return {};
}

class Scontrol {
 public:
  Result<void> run(const Strings& arguments) {
    const auto operands =
        shim.read({{"o oneliner", dialect::set_flag(is_one_line_)},
                   {"M clusters cluster=", dialect::collect(clusters_)},
                   {"a all hide local federation sibling F future Q quiet v verbose"},
                   {"d details", dialect::set_flag(has_details_)},
                   {"json yaml", dialect::refuse("use muster jobs --json")}},
                  arguments);
    if (!operands) return fail(operands.error());
    if (operands->empty()) return fail({.cause = "no command was given", .remedy = "see --help"});
    const std::string& verb = operands->front();
    const Words rest = Words(*operands).subspan(1);
    if (is(verb, "show", 2) && !rest.empty()) return show(rest);
    if (is(verb, "ping", 1)) return ping();
    if (is(verb, "hold") || is(verb, "uhold")) return act<protocol::HoldJobs>(rest);
    if (is(verb, "release")) return act<protocol::ReleaseJobs>(rest);
    if (is(verb, "requeue")) return act<protocol::RequeueJobs>(rest);
    if (is(verb, "requeuehold", 8)) return act(rest, protocol::RequeueJobs{.holds = true});
    if (is(verb, "suspend", 2)) return act<protocol::SuspendJobs>(rest);
    if (is(verb, "resume")) return act<protocol::ResumeJobs>(rest);
    if (is(verb, "reboot_nodes")) return reboot(rest);
    if (is(verb, "cancel_reboot")) return act_on_nodes(rest, protocol::CancelReboots{});
    if (is(verb, "update", 1) && !rest.empty()) return update(rest);
    if (is(verb, "write") && rest.size() > 1 && is(rest[0], "batch_script"))
      return write_script(rest.subspan(1));
    if (is(verb, "reconfigure")) return open().and_then([&] { return tell(protocol::Reload{}); });
    if (is(verb, "help")) return run({"--help"});
    if (is(verb, "version", 4)) shim.answer_questions({"--version"}, "");
    return fail({.cause = "invalid keyword: " + join(*operands, " "),
                 .remedy = "scontrol --help lists them"});
  }

  const command::Shim shim{
      "scontrol",
      "[OPTIONS] show job|node|partition|reservation|config|hostnames|hostlist [NAME]\n"
      "       scontrol hold|release|requeue|requeuehold|suspend|resume JOBS\n"
      "       scontrol update JobId=JOB|NodeName=NODES|PartitionName=NAME KEY=VALUE...\n"
      "       scontrol reboot [ASAP] [nextstate=RESUME] [reason=TEXT] NODES|ALL\n"
      "       scontrol cancel_reboot NODES|ALL\n"
      "       scontrol write batch_script JOB [FILE]\n"
      "       scontrol ping|reconfigure"};

 private:
  Result<void> open(bool must_exist = false) {
    return Connection::open(shim, clusters_, must_exist).map([&](Connection connection) {
      connection_ = std::move(connection);
    });
  }

  template <class Call>
  Result<void> tell(const Call& call) {
    return connection_.cluster.call(call).map([](protocol::Done) {});
  }

  void print(const Strings& lines) const {
    Strings shown;
    for (const std::string& line : lines) shown.push_back(printable(line));
    fmt::print("{}\n{}", join(shown, is_one_line_ ? " " : "\n   "), is_one_line_ ? "" : "\n");
  }

  Result<void> ping() {
    return open(/*must_exist=*/true).map([&] {
      fmt::print("Slurmctld(primary) at {} is UP\n", connection_.name);
    });
  }

  Result<void> show(Words line) {
    const auto [entity, attached] = cut(line[0], '=');
    Strings names(line.begin() + 1, line.end());
    if (!attached.empty()) names.emplace_back(attached);
    if (is(entity, "hostnames", 5) || is(entity, "hostlistsorted", 5))
      return show_hosts(entity, names);
    const bool is_of_jobs = is(entity, "jobs", 1) || is(entity, "jobid");
    if (auto opened = open(/*must_exist=*/!is_of_jobs); !opened) return opened;
    if (is_of_jobs) return show_jobs(join(names, ","));
    if (is(entity, "steps", 2)) return show_steps(join(names, ","));
    if (is(entity, "nodes", 1) || is(entity, "nodename")) return show_nodes(join(names, ","));
    if (is(entity, "partitions", 1) || is(entity, "partitionname"))
      return show_partitions(join(names, ","));
    if (is(entity, "configuration", 1)) {
      fmt::print("Configuration data as of {}\n{}\n\n", moment_text(os::now(), ""),
                 join(describe_configuration(connection_), "\n"));
      return ping();
    }
    if (!is(entity, "reservations", 1)) {
      return fail({.cause = fmt::format("invalid entity:{} for keyword:show", entity),
                   .remedy = "there are job, step, node, partition, reservation, config, hostnames "
                             "and hostlist"});
    }
    return show_reservations(names);
  }

  Result<void> show_reservations(const Strings& names) {
    const Instant now = os::now();
    auto list = connection_.cluster.exists() ? connection_.cluster.call(protocol::ListBookings{now})
                                             : protocol::BookingList{};
    if (!list) return fail(list.error());
    std::erase_if(list->bookings,
                  [&](const auto& one) { return !schedule::is_listed(one.name, names); });
    if (list->bookings.empty()) fmt::print("No reservations in the system\n");
    for (const model::Booking& booking : list->bookings) print(describe_reservation(booking, now));
    return {};
  }

  Result<void> show_jobs(const std::string& list) {
    Selection selection;
    const Instant now = os::now();
    bool has_shown = false;
    const auto show_one = [&](const Listed& listed) {
      Strings lines = describe_job(listed, now);
      if (has_details_ && holds_nodes(listed.view->job.state))
        std::ranges::copy(describe_allocation(listed.view->job.attempt()),
                          std::back_inserter(lines));
      print(lines);
      has_shown = true;
    };
    auto listed = selection.add_jobs()(list).and_then([&] {
      return selection.for_each_listed(connection_, {.ended_since = now + -client::kListedAfterEnd},
                                       show_one);
    });
    if (!listed || has_shown) return listed;
    if (!list.empty()) return fail({.cause = "Invalid job id specified"});
    fmt::print("No jobs in the system\n");
    return {};
  }

  Result<void> show_steps(const std::string& list) {
    Selection selection;
    bool has_shown = false;
    const auto show_those_of = [&](const Listed& listed) {
      const model::Job& job = listed.view->job;
      const auto show_one = [&](const model::Step* step) {
        if (!selection.has_step(job, step != nullptr ? std::to_string(step->number) : "batch"))
          return;
        print(describe_step(listed, step));
        has_shown = true;
      };
      if (as_shown(job.state) != model::JobState::kRunning) return;
      if (is_batch(job)) show_one(nullptr);
      for (const model::Step& step : job.attempt().steps) {
        if (!step.ended) show_one(&step);
      }
    };
    auto listed = selection.add_jobs()(list).and_then([&] {
      return selection.for_each_listed(connection_, {.with_steps = true}, show_those_of);
    });
    if (!listed || has_shown) return listed;
    if (!list.empty()) return fail({.cause = fmt::format("Job step {} not found", list)});
    fmt::print("No job steps in the system\n");
    return {};
  }

  Result<void> show_nodes(const std::string& list) {
    const auto listed = connection_.cluster.call(protocol::ListNodes{});
    if (!listed) return fail(listed.error());
    const auto names = expand_hosts(list);
    if (!names) return fail(names.error());
    for (const protocol::NodeView& node : listed->nodes) {
      if (names->empty()) print(describe_node(node));
    }
    for (const std::string& name : *names) {
      const auto node = std::ranges::find(listed->nodes, name, &protocol::NodeView::name);
      if (node == listed->nodes.end())
        return fail({.cause = fmt::format("Node {} not found", name)});
      print(describe_node(*node));
    }
    return {};
  }

  Result<void> show_partitions(const std::string& name) {
    const auto listed = connection_.cluster.call(protocol::ListNodes{});
    if (!listed) return fail(listed.error());
    const auto& queues = connection_.description.queues;
    if (!name.empty() && std::ranges::count(queues, name, &protocol::QueueView::name) == 0)
      return fail({.cause = fmt::format("Partition {} not found", name)});
    for (const protocol::QueueView& queue : queues) {
      if (name.empty() || name == queue.name)
        print(describe_partition(queue, &queue == queues.data(), listed->nodes));
    }
    return {};
  }

  /// A whole array goes by its own name, so that the controller acts on the elements that it suits.
  Result<model::JobNames> names_in(std::string_view list) {
    const auto patterns = parse_job_patterns(list);
    if (!patterns) return fail(patterns.error());
    model::JobNames names;
    for (const JobPattern& pattern : *patterns) {
      const auto views = connection_.jobs(pattern);
      if (!views) return fail(views.error());
      if (views->empty()) {
        return fail(
            {.cause = fmt::format("Invalid job id specified for job {}", number(pattern.id))});
      }
      if (pattern.indices.empty()) names.push_back({pattern.id});
      for (const protocol::JobView& view : *views) {
        if (!pattern.indices.empty()) names.push_back(view.job.name);
      }
    }
    if (names.empty()) return fail({.cause = "no job was named"});
    return names;
  }

  template <class Call>
  Result<void> act(Words words, Call call = {}) {
    Strings lists;
    for (const std::string& word : words)
      lists.emplace_back(is(cut(word, '=').first, "jobid") ? cut(word, '=').second : word);
    return open()
        .and_then([&] { return names_in(join(lists, ",")); })
        .and_then([&](const model::JobNames& names) {
          call.jobs = names;
          return tell(call);
        });
  }

  Result<void> update(Words pairs) {
    const auto has_key = [&](std::string_view key) {
      return std::ranges::any_of(pairs,
                                 [&](const auto& pair) { return is(cut(pair, '=').first, key); });
    };
    if (auto opened = open(); !opened) return opened;
    // "update job 7 nice 5" is as good as "update JobId=7 Nice=5".
    Strings joined;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      joined.push_back(pairs[i]);
      if (!contains(pairs[i], "=") && i + 1 < pairs.size()) joined.back() += "=" + pairs[++i];
    }
    pairs = joined;
    if (has_key("jobid")) return update_jobs(pairs);
    if (has_key("nodename")) return update_nodes(pairs);
    if (has_key("partitionname")) return update_partition(pairs);
    return fail({.cause = "No valid entity in update command",
                 .remedy = "give JobId=, NodeName= or PartitionName="});
  }

  Result<void> update_jobs(Words pairs) {
    const Environment environment = os::own_environment();
    dialect::slurm::Options options({environment, os::now()});
    protocol::ChangeJobs call;
    std::optional<protocol::ShiftTimeLimits> shift;
    std::vector<Part> zeroed;
    Strings words;
    for (const std::string& pair : pairs) {
      const std::string key(cut(pair, '=').first);
      const std::string_view value = cut(pair, '=').second;
      const auto* known = std::ranges::find_if(kOptionOfKey, [&](const auto& one) {
        return is(key, one.first, std::min<std::size_t>(4, one.first.size()));
      });
      if (is(key, "jobid")) {
        auto names = names_in(value);
        if (!names) return fail(names.error());
        call.jobs = std::move(*names);
      } else if (const auto asked = shift_in(key, value)) {
        const auto by = dialect::slurm::parse_time(asked->first);
        if (!by) return fail(by.error());
        shift = {.by = *by, .is_shorter = asked->second};
      } else if (is(key, "arraytaskthrottle", 10)) {
        const auto limit = parse_count(value, 0, UINT32_MAX);
        if (!limit) return fail(limit.error());
        options.request().spec.array_limit = *limit == 0 ? model::kMaxArraySize : *limit;
      } else if (known != kOptionOfKey.end() && value.empty() && cleared_by(known->second)) {
        zeroed.push_back(*cleared_by(known->second));
      } else if (known != kOptionOfKey.end() && !value.empty() && !value.starts_with('+') &&
                 !value.starts_with('-')) {
        words.push_back(fmt::format("--{}={}", known->second, value));
        if (known->first == "nice") zeroed.push_back(Part::kNice);
      } else {
        return unsupported_parameter(pair);
      }
    }
    Strings warnings;
    const auto request =
        read_flags(options.flags(), words, dialect::Operands::kMixWithFlags, warnings)
            .and_then([&](const Strings&) { return options.finish(); });
    if (!request) return fail(request.error());
    shim.warn(warnings);
    shim.warn(request->warnings);
    call.change = model::SpecChange::of(request->spec);
    for (const Part part : zeroed) call.change.add(part);
    if (!shift) return tell(call);
    shift->jobs = call.jobs;
    return (call.change.parts.empty() ? Result<void>() : tell(call)).and_then([&] {
      return tell(*shift);
    });
  }

  Result<void> update_nodes(Words pairs) {
    using Mark = protocol::MarkNodes::Mark;
    protocol::MarkNodes call;
    std::string state;
    for (const std::string& pair : pairs) {
      const auto [key, value] = cut(pair, '=');
      if (is(key, "nodename")) {
        auto names = expand_hosts(value);
        if (!names) return fail(names.error());
        call.nodes = std::move(*names);
      } else if (is(key, "state")) {
        state = value;
      } else if (is(key, "reason")) {
        call.reason = value;
      } else {
        return unsupported_parameter(pair);
      }
    }
    if (is(state, "resume") || is(state, "idle") || is(state, "undrain")) {
      call.mark = Mark::kResumed;
    } else if (!is(state, "drain") && !is(state, "down")) {
      return fail({.cause = fmt::format("Invalid input: State={}", state),
                   .remedy = "choose DRAIN, DOWN or RESUME"});
    } else if (call.reason.empty()) {
      return fail({.cause = "You must specify a reason when DOWNING or DRAINING a node"});
    }
    if (is(state, "down")) shim.warn({"the nodes are only drained, and their jobs run on"});
    return tell(call);
  }

  template <class Call>
  Result<void> act_on_nodes(Words lists, Call call) {
    auto names = expand_hosts(join(Strings(lists.begin(), lists.end()), ","));
    if (!names) return fail(names.error());
    if (names->empty()) return fail({.cause = "Missing node list", .remedy = "give nodes, or ALL"});
    if (auto opened = open(); !opened) return opened;
    if (lower_case(join(*names, ",")) != "all") {
      call.nodes = std::move(*names);
      return tell(call);
    }
    return connection_.cluster.call(protocol::ListNodes{})
        .and_then([&](const protocol::NodeList& all) {
          for (const protocol::NodeView& node : all.nodes) call.nodes.push_back(node.name);
          return tell(call);
        });
  }

  Result<void> reboot(Words words) {
    protocol::RebootNodes call;
    Strings lists;
    for (const std::string& word : words) {
      const auto [key, value] = cut(word, '=');
      if (!contains(word, "=")) {
        if (is(word, "asap", 4)) {
          call.drains = true;
        } else {
          lists.push_back(word);
        }
      } else if (is(key, "reason")) {
        call.reason = value;
      } else if (is(key, "nextstate") && is(value, "resume")) {
        call.resumes = true;
      } else {
        return fail({.cause = "Invalid input: " + word,
                     .remedy = "there are ASAP, reason= and nextstate=RESUME; to keep nodes out of "
                               "service afterwards, drain them first"});
      }
    }
    return act_on_nodes(lists, call);
  }

  Result<void> update_partition(Words pairs) {
    protocol::MarkQueues call;
    std::string state;
    for (const std::string& pair : pairs) {
      const auto [key, value] = cut(pair, '=');
      if (is(key, "partitionname")) {
        call.queues.emplace_back(value);
      } else if (is(key, "state")) {
        state = value;
      } else {
        Error error = unsupported_parameter(pair).value();
        error.remedy = "change it in muster.toml, and run scontrol reconfigure";
        return fail(error);
      }
    }
    call.is_stopped = is(state, "down", 2) || is(state, "inactive", 1);
    call.is_closed = is(state, "drain", 2) || is(state, "inactive", 1);
    if (*call.is_stopped || *call.is_closed || is(state, "up", 1)) return tell(call);
    return fail({.cause = fmt::format("Invalid input: State={}", state),
                 .remedy = "choose UP, DOWN, DRAIN or INACTIVE"});
  }

  Result<void> write_script(Words words) {
    const auto names = open().and_then([&] { return names_in(words[0]); });
    if (!names) return fail(names.error());
    const auto script = connection_.cluster.call(protocol::ShowScript{names->front()});
    if (!script) return fail(script.error());
    const std::string job = format_job_name(names->front());
    const std::string path = words.size() > 1 ? words[1] : fmt::format("slurm-{}.sh", job);
    if (path == "-") {
      fmt::print("{}", script->text);
      return {};
    }
    return os::write_file(path, script->text).map([&] {
      fmt::print("batch script for job {} written to {}\n", job, path);
    });
  }

  Connection connection_;
  Strings clusters_;
  bool is_one_line_ = false;
  bool has_details_ = false;
};

}  // namespace

int scontrol(const Strings& arguments) {
  Scontrol command;
  const auto done = command.run(arguments);
  return done ? 0 : command.shim.fail(done.error());
}

}  // namespace muster::slurm
