#include "config/config.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/host_list.h"
#include "config/health_keys.h"
#include "config/policy_keys.h"
#include "config/settings.h"
#include "model/spec_text.h"
#include "os/files.h"
#include "os/self.h"
#include "os/time_zones.h"
#include "wire/tls.h"

namespace muster::config {
namespace {

using namespace settings;

class Parser {
 public:
  Parser(std::string file_name, std::string folder)
      : file_name_(std::move(file_name)), folder_(std::move(folder)) {
    config_.state_folder = folder_ == kSystemFolder ? "/var/lib/muster" : folder_ + "/state";
    config_.key_folder = folder_ + "/keys";
  }

  Result<Config> parse(std::string_view saved) {
    const toml::parse_result document = toml::parse(as_plain_text(saved), file_name_);
    if (!document) return fail(syntax_error(document));
    const auto read =
        read_table(document.table(), with_health_keys(top_keys(), config_)).and_then([&] {
          return read_policy(document.table(), folder_, config_);
        });
    if (!read) return fail(read.error());
    if (config_.controller.empty()) return fail(no_controller());
    if (config_.nodes.empty()) {
      return fail(
          {"there are no nodes", file_name_,
           fmt::format(R"(the whole file belongs on {}, and needs [[nodes]] with names = "n[1-4]")",
                       config_.controller)});
    }
    if (!config_.standby.empty()) {
      if (short_host_name(config_.standby) == short_host_name(config_.controller))
        return fail({"the standby is the controller", file_name_, "name another host"});
      // Users of the host that is waiting reach the other through an agent.
      for (const std::string& host : config_.controller_hosts())
        config_.login_hosts.push_back(host);
      drop_repeats(config_.login_hosts);
    }
    std::erase_if(config_.login_hosts, [&](const auto& host) { return nodes_.contains(host); });
    config_.digest = digest_of(saved);
    return config_;
  }

  Result<Contact> parse_contact(std::string_view saved) {
    const std::string text = as_plain_text(saved);
    toml::parse_result document = toml::parse(text, file_name_);
    const bool is_well_formed = static_cast<bool>(document);
    // TOML puts these keys before the first table.
    if (!is_well_formed) document = toml::parse(text.substr(0, text.find("\n[")), file_name_);
    if (!document) return fail(syntax_error(document));
    const Keys keys = contact_keys();
    if (const auto read = read_keys(document.table(), keys); !read) return fail(read.error());
    if (config_.controller.empty()) return fail(no_controller());
    const auto is_given = [&](const auto& key) { return document.table().contains(key.first); };
    return Contact{config_, is_well_formed && std::cmp_equal(std::ranges::count_if(keys, is_given),
                                                             document.table().size())};
  }

 private:
  static Error syntax_error(const toml::parse_result& document) {
    return {std::string(document.error().description()), place_of(document.error().source())};
  }

  Error no_controller() const {
    return {"no controller is named", file_name_, R"(add a line like controller = "head")"};
  }

  static Result<std::string> url(Value value) {
    auto found = text(value);
    if (!found || found->starts_with("http://") || found->starts_with("https://")) return found;
    return fail({.cause = "this must start with https:// or http://"});
  }

  static Result<Duration> filter_limit(Value value) {
    auto found = length(value);
    if (!found || *found <= 30s) return found;
    return fail({.cause = "this must be at most 30s, or commands would give up waiting for it"});
  }

  auto path_reader() {
    return [this](Value value) {
      return text(value).map([&](const std::string& found) {
        return found.starts_with('/') || found.empty() ? found : folder_ + "/" + found;
      });
    };
  }

  Keys contact_keys() {
    return {{"controller", into(config_.controller, name)},
            {"standby", into(config_.standby, name)},
            {"port", into(config_.port, integer<std::uint16_t>(1, UINT16_MAX))},
            {"state", into(config_.state_folder, path_reader())},
            {"keys", into(config_.key_folder, path_reader())}};
  }

  Keys top_keys() {
    const auto path = path_reader();
    const auto count = integer<std::uint32_t>(0, 100'000'000);
    Config& c = config_;
    Keys keys{
        {"login_hosts", into(c.login_hosts, hosts)},
        {"admin_hosts", into(c.admin_hosts, hosts)},
        {"web_url", into(c.web_url, url)},
        {"licences", into(c.policy.licences, named_amounts)},
        {"nodes", each([this](Value value) { return read_nodes(value); })},

        {"jobs", table({{"cgroups", into(c.uses_cgroups, flag)},
                        {"default_memory_per_cpu", into(c.default_memory_per_cpu_mib, memory)},
                        {"kill_after", into(c.keeper.kill_after, length)},
                        {"prolog", into(c.keeper.prolog, path)},
                        {"epilog", into(c.keeper.epilog, path)},
                        {"hook_limit", into(c.keeper.hook_limit, length)},
                        {"unkillable_after", into(c.keeper.unkillable_after, length)},
                        {"private_tmp", into(c.keeper.has_private_tmp, flag)},
                        {"max_jobs", into(c.max_jobs, count)},
                        {"max_jobs_per_user", into(c.max_jobs_per_user, count)},
                        {"submit_filter", into(c.submit_filter, command)},
                        {"submit_filter_limit", into(c.submit_filter_limit, filter_limit)},
                        {"keep_scripts", into(c.keep_scripts, length)}})},
        {"failures", table({{"lost_after", into(c.lost_after, length)},
                            {"requeue_after", into(c.requeue_after, length_or_never)},
                            {"max_requeues", into(c.max_requeues, count)}})},
        {"mail", table({{"sendmail", into(c.sendmail, texts)}, {"from", into(c.mail_from, text)}})},
    };
    const Keys first = contact_keys();
    keys.insert(keys.begin(), first.begin(), first.end());
    for (const std::string& key : policy_keys())
      keys.emplace_back(key, [](Value) { return Result<void>(); });
    return keys;
  }

  /// 4, "a100:4" or "a100:2,v100:2".
  static Result<void> read_gpus(Value value, NodeConfig& node) {
    const auto count = integer<std::uint32_t>(0, model::kMaxGpus)(value);
    const std::string list = value.is_string() ? *text(value) : count ? std::to_string(*count) : "";
    for (const std::string_view item : split(list, ',')) {
      const auto some = model::parse_gpu_count(trim(item));
      if (!some || node.gpu_types.size() + some->count > model::kMaxGpus) {
        return fail(
            {.cause = fmt::format("this must be a whole number from 0 to {}, or counts with types",
                                  model::kMaxGpus),
             .remedy = R"(write it like gpus = 4, or gpus = "a100:2,v100:2")"});
      }
      node.gpu_types.insert(node.gpu_types.end(), some->count, some->type);
    }
    node.declared.gpus = node.gpu_types.size();
    return {};
  }

  /// A table of names and counts, such as { fpga = 2 }.
  static Result<resource::NamedAmounts> named_amounts(Value value) {
    if (!value.is_table())
      return fail({.cause = "this must be a table", .remedy = "write it like { NAME = 2 }"});
    resource::NamedAmounts named;
    for (const auto& [key, given] : *value.as_table()) {
      const std::string resource = lower_case(key.str());
      const auto count = integer<std::int64_t>(0, model::kMaxNamedCount)(given);
      if (!count) return fail({count.error().cause, place_of(given.source())});
      if (resource.empty() || cut(resource, ':').first == "gpu" ||
          resource.find_first_of(" ,=*") != std::string::npos) {
        return fail({fmt::format("'{}' cannot name a resource", key.str()), place_of(key.source()),
                     "declare GPUs with gpus, and use no spaces or commas in a name"});
      }
      resource::add_amount(named, resource, static_cast<std::uint64_t>(*count));
    }
    return named;
  }

  Result<void> read_nodes(Value value) {
    Strings names;
    std::string bmc;
    NodeConfig node;
    auto read =
        read_table(value, {{"names", into(names, hosts)},
                           {"cpus", into(node.declared.cpus, integer<std::uint32_t>(0, 65'535))},
                           {"memory", into(node.declared.memory_mib, memory)},
                           {"gpus", [&node](Value gpus) { return read_gpus(gpus, node); }},
                           {"tmp", into(node.declared.tmp_mib, memory)},
                           {"resources", into(node.declared.named, named_amounts)},
                           {"features", into(node.features, texts)},
                           {"bmc", into(bmc, text)}});
    if (!read) return read;
    if (names.empty()) return fail({.cause = "these nodes have no names"});
    if (names.size() > 1 && !bmc.empty() && !contains(bmc, "{node}")) {
      return fail({.cause = "these nodes would all have the one BMC",
                   .remedy = R"(write it like bmc = "{node}-ipmi")"});
    }
    for (const std::string& one : names) {
      if (!nodes_.insert(one).second) return fail({.cause = one + " is listed twice"});
      node.name = one;
      node.bmc = bmc;
      if (const auto at = bmc.find("{node}"); at != std::string::npos) node.bmc.replace(at, 6, one);
      config_.nodes.push_back(node);
    }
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

Strings Config::controller_hosts() const {
  return standby.empty() ? Strings{controller} : Strings{controller, standby};
}

bool Config::is_controller_host(std::string_view host) const {
  return std::ranges::count(controller_hosts(), short_host_name(host), short_host_name) != 0;
}

std::string Config::queue_folder(std::string_view host) const {
  const bool is_standby = host == short_host_name(standby);
  return fmt::format("{}/{}", state_folder, is_standby ? short_host_name(controller) : host);
}

std::string Config::attempts_folder(std::string_view host) const {
  return fmt::format("{}/{}/runs", state_folder, host);
}

std::string Config::id_file() const { return key_folder.empty() ? "" : key_folder + "/cluster.id"; }

Result<Config> parse_config(std::string_view saved, const std::string& file_name,
                            const std::string& folder) {
  return Parser(file_name, folder).parse(saved);
}

Result<Contact> parse_contact(std::string_view saved, const std::string& file_name,
                              const std::string& folder) {
  return Parser(file_name, folder).parse_contact(saved);
}

std::uint64_t digest_of(std::string_view saved) { return stable_hash(trim(as_plain_text(saved))); }

Result<Config> load_config(const Location& location) {
  if (location.is_personal()) {
    Config config{.controller = location.host, .state_folder = location.folder};
    config.nodes.push_back({.name = location.host});
    config.keeper.kill_after = 10s;
    config.policy.zone = *os::load_time_zone("");
    config.health.is_on = false;
    return config;
  }
  return os::read_file(location.config_file, kMaxConfigBytes)
      .and_then([&](const std::string& saved) {
        return parse_config(saved, location.config_file, location.folder);
      });
}

Result<std::string> read_key(const Config& config, std::string_view host) {
  const std::string path = config.key_file(host);
  const auto saved = os::read_file(path, kKiB);
  if (!saved)
    return fail(
        {.cause = saved.error().cause,
         .remedy = "muster cluster keys, on the controller's host, makes the missing ones"});
  if (struct stat status{}; stat(path.c_str(), &status) == 0 && (status.st_mode & 077) != 0) {
    return fail({"others can read or write this key", path, "chmod 600 it"});
  }
  if (auto key = from_hex(trim(*saved)); key && key->size() == wire::kKeyBytes) return *key;
  return fail({"this is not a key", path, "remove it, and run muster cluster keys"});
}

}  // namespace muster::config
