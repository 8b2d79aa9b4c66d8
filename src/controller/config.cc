#include "controller/config.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <functional>
#include <set>

#define TOML_EXCEPTIONS 0
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include "base/host_list.h"
#include "os/files.h"
#include "request/job_text.h"
#include "wire/tls.h"

namespace muster::controller {
namespace {

using Value = const toml::node&;
using Setter = std::function<Result<void>(Value)>;
using Keys = std::vector<std::pair<std::string, Setter>>;

template <class Target, class Read>
Setter into(Target& target, Read read) {
  return [&target, read](Value value) {
    return read(value).map([&](auto found) { target = std::move(found); });
  };
}

Result<std::string> text(Value value) {
  if (const auto* found = value.as_string()) return found->get();
  return fail({.cause = "this must be text, in quotes"});
}

Result<bool> flag(Value value) {
  if (const auto* found = value.as_boolean()) return found->get();
  return fail({.cause = "this must be true or false"});
}

template <class Integer>
auto integer(Integer least, Integer most) {
  return [=](Value value) -> Result<Integer> {
    const auto* found = value.as_integer();
    if (found != nullptr && found->get() >= least && found->get() <= most) {
      return static_cast<Integer>(found->get());
    }
    return fail({.cause = fmt::format("this must be a whole number from {} to {}", least, most)});
  };
}

/// A list, or one text that stands for a list of one.
Result<Strings> texts(Value value) {
  if (!value.is_array()) return text(value).map([](auto one) { return Strings{std::move(one)}; });
  Strings all;
  for (Value item : *value.as_array()) {
    auto one = text(item);
    if (!one) return fail(one.error());
    all.push_back(std::move(*one));
  }
  return all;
}

Result<std::string> name(Value value) {
  return text(value).and_then([](std::string found) -> Result<std::string> {
    const bool is_plain = !found.empty() && std::ranges::all_of(found, [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.' || c == ':';
    });
    if (is_plain) return found;
    return fail(
        {.cause = fmt::format("'{}' is not a name of letters, digits, '-', '_' and '.'", found)});
  });
}

Result<Strings> hosts(Value value) {
  auto all =
      texts(value).and_then([](const Strings& lists) { return expand_hosts(join(lists, ",")); });
  for (const std::string& host : all.value_or(Strings{})) {
    if (auto checked = name(toml::value<std::string>(host)); !checked) return fail(checked.error());
  }
  return all;
}

Result<Duration> length(Value value) {
  if (!value.is_string())
    return fail({.cause = R"(this must be a length of time, like "90s" or "2h")"});
  return parse_duration(*text(value)).and_then([](Duration found) -> Result<Duration> {
    if (found > 0ms) return found;
    return fail({.cause = "this must be longer than 0"});
  });
}

Result<std::optional<Duration>> length_or_never(Value value) {
  if (text(value) == "never") return std::optional<Duration>();
  if (const auto zero = text(value).and_then(parse_duration); zero == 0ms)
    return std::optional(0ms);
  return length(value).map([](Duration found) { return std::optional(found); });
}

Result<std::uint64_t> memory(Value value) {
  if (!value.is_string()) return fail({.cause = R"(this must be an amount of memory, like "64G")"});
  return request::parse_memory_mib(*text(value));
}

class Parser {
 public:
  Parser(std::string file_name, std::string folder)
      : file_name_(std::move(file_name)), folder_(std::move(folder)) {
    config_.state_folder =
        folder_ == client::kSystemFolder ? "/var/lib/muster" : folder_ + "/state";
    config_.key_folder = folder_ + "/keys";
    config_.queues.clear();
  }

  Result<Config> parse(std::string_view saved) {
    const toml::parse_result document = toml::parse(as_plain_text(saved));
    if (!document) {
      return fail(
          {std::string(document.error().description()), place_of(document.error().source())});
    }
    const auto read = read_table(document.table(), top_keys());
    if (!read) return fail(read.error());
    if (config_.controller.empty()) {
      return fail({"no controller is named", file_name_, R"(add a line like controller = "head")"});
    }
    if (config_.nodes.empty()) {
      return fail({"there are no nodes", file_name_, R"(add [[nodes]], with names = "n[1-4]")"});
    }
    if (config_.queues.empty()) config_.queues = Config().queues;
    std::erase_if(config_.login_hosts, [&](const auto& host) { return nodes_.contains(host); });
    return config_;
  }

 private:
  std::string place_of(const toml::source_region& region) const {
    return fmt::format("{}:{}", file_name_, region.begin.line);
  }

  /// Applies the keys in the order of `keys`, so that a later one can rely on an earlier.
  Result<void> read_table(Value value, const Keys& keys) const {
    const toml::table* table = value.as_table();
    if (table == nullptr) return fail({.cause = "this must be a [table]"});
    Strings known;
    for (const auto& entry : keys) known.push_back(entry.first);
    for (const auto& [key, member] : *table) {
      if (std::ranges::count(known, key.str()) != 0) continue;
      const auto meant = closest(key.str(), known);
      return fail(
          {fmt::format("there is no setting '{}' here", key.str()), place_of(key.source()),
           meant ? fmt::format("did you mean '{}'?", *meant) : "there are: " + join(known, ", ")});
    }
    for (const auto& [key, set] : keys) {
      const toml::node* member = table->get(key);
      auto applied = member != nullptr ? set(*member) : Result<void>();
      if (applied) continue;
      if (applied.error().place.empty()) {
        applied.error().place = fmt::format("{}: {}", place_of(member->source()), key);
      }
      return applied;
    }
    return {};
  }

  Setter table(const Keys& keys) const {
    return [this, keys](Value value) { return read_table(value, keys); };
  }

  Setter each(Result<void> (Parser::*read)(Value)) {
    return [this, read](Value value) -> Result<void> {
      if (!value.is_array_of_tables())
        return fail({.cause = "this must be in [[double brackets]]"});
      for (Value item : *value.as_array()) {
        auto done = (this->*read)(item);
        if (!done && done.error().place.empty()) done.error().place = place_of(item.source());
        if (!done) return done;
      }
      return {};
    };
  }

  Keys top_keys() {
    const auto path = [this](Value value) {
      return text(value).map([&](const std::string& found) {
        return found.starts_with('/') || found.empty() ? found : folder_ + "/" + found;
      });
    };
    const auto count = integer<std::uint32_t>(0, 100'000'000);
    Config& c = config_;
    return {
        {"controller", into(c.controller, name)},
        {"port", into(c.port, integer<std::uint16_t>(1, UINT16_MAX))},
        {"state", into(c.state_folder, path)},
        {"keys", into(c.key_folder, path)},
        {"login_hosts", into(c.login_hosts, hosts)},
        {"admin_hosts", into(c.admin_hosts, hosts)},
        {"nodes", each(&Parser::read_nodes)},
        {"queue", each(&Parser::read_queue)},
        {"jobs", table({{"cgroups", into(c.uses_cgroups, flag)},
                        {"default_memory_per_cpu", into(c.default_memory_per_cpu_mib, memory)},
                        {"kill_after", into(c.rules.kill_after, length)},
                        {"prolog", into(c.rules.prolog, path)},
                        {"epilog", into(c.rules.epilog, path)},
                        {"hook_limit", into(c.rules.hook_limit, length)},
                        {"max_jobs", into(c.max_jobs, count)},
                        {"max_jobs_per_user", into(c.max_jobs_per_user, count)},
                        {"keep_scripts", into(c.keep_scripts, length)}})},
        {"failures", table({{"lost_after", into(c.lost_after, length)},
                            {"requeue_after", into(c.requeue_after, length_or_never)},
                            {"max_requeues", into(c.max_requeues, count)}})},
        {"mail", table({{"sendmail", into(c.sendmail, texts)}, {"from", into(c.mail_from, text)}})},
    };
  }

  Result<void> read_nodes(Value value) {
    Strings names;
    NodeConfig node;
    auto read = read_table(value, {{"names", into(names, hosts)},
                                   {"cpus", into(node.cpus, integer<std::uint32_t>(0, 65'535))},
                                   {"memory", into(node.memory_mib, memory)},
                                   {"gpus", into(node.gpus, integer<std::uint32_t>(0, 1024))},
                                   {"features", into(node.features, texts)}});
    if (!read) return read;
    if (names.empty()) return fail({.cause = "these nodes have no names"});
    for (const std::string& one : names) {
      if (!nodes_.insert(one).second) return fail({.cause = one + " is listed twice"});
      node.name = one;
      config_.nodes.push_back(node);
    }
    return {};
  }

  Result<void> read_queue(Value value) {
    QueueConfig queue;
    auto read =
        read_table(value, {{"name", into(queue.name, name)},
                           {"nodes", into(queue.nodes, hosts)},
                           {"default_time", into(queue.default_time, length)},
                           {"max_time", into(queue.max_time, length)},
                           {"priority", into(queue.priority, integer(-1'000'000, 1'000'000))}});
    if (!read) return read;
    if (queue.name.empty()) return fail({.cause = "this queue has no name"});
    if (std::ranges::count(config_.queues, queue.name, &QueueConfig::name) != 0) {
      return fail({.cause = fmt::format("there are two queues named {}", queue.name)});
    }
    if (queue.max_time && queue.default_time > queue.max_time) {
      return fail({.cause = "default_time is longer than max_time"});
    }
    for (const std::string& node : queue.nodes) {
      if (!nodes_.contains(node)) return fail({.cause = node + " is not among the [[nodes]]"});
    }
    config_.queues.push_back(std::move(queue));
    return {};
  }

  std::string file_name_;
  std::string folder_;
  Config config_;
  std::set<std::string> nodes_;
};

}  // namespace

Strings Config::agent_hosts() const {
  Strings all;
  for (const NodeConfig& node : nodes) all.push_back(node.name);
  all.insert(all.end(), login_hosts.begin(), login_hosts.end());
  return all;
}

std::string Config::key_file(std::string_view host) const {
  return fmt::format("{}/{}.key", key_folder, host);
}

Result<Config> parse_config(std::string_view saved, const std::string& file_name,
                            const std::string& folder) {
  return Parser(file_name, folder).parse(saved);
}

Result<Config> load_config(const client::Location& location) {
  if (location.is_personal()) {
    Config config{.controller = location.host, .state_folder = location.folder};
    config.nodes.push_back({.name = location.host});
    config.rules.kill_after = 10s;
    return config;
  }
  return os::read_file(location.config_file, 4 * kMiB).and_then([&](const std::string& saved) {
    return parse_config(saved, location.config_file, location.folder);
  });
}

Result<std::string> read_key(const Config& config, std::string_view host) {
  const std::string path = config.key_file(host);
  const auto saved = os::read_file(path, kKiB);
  if (!saved)
    return fail(
        {.cause = saved.error().cause, .remedy = "muster cluster keys makes the missing ones"});
  if (struct stat status{}; stat(path.c_str(), &status) == 0 && (status.st_mode & 077) != 0) {
    return fail({"others can read or write this key", path, "chmod 600 it"});
  }
  const std::string_view hex = trim(*saved);
  std::string key;
  for (std::size_t at = 0; at + 2 <= hex.size(); at += 2) {
    if (const auto byte = parse_integer<std::uint8_t>(hex.substr(at, 2), 16))
      key += static_cast<char>(*byte);
  }
  if (key.size() == wire::kKeyBytes && hex.size() == 2 * wire::kKeyBytes) return key;
  return fail({"this is not a key", path, "remove it, and run muster cluster keys"});
}

}  // namespace muster::controller
