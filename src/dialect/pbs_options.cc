#include "dialect/pbs_options.h"

#include <fmt/core.h>

#include <algorithm>

#include "dialect/directives.h"
#include "dialect/flags.h"
#include "dialect/pbs_resources.h"
#include "model/spec_text.h"

namespace muster::dialect::pbs {
namespace {

/// [[[[CC]YY]MM]DD]hhmm[.SS]
Result<Instant> parse_start(std::string_view text, Instant now) {
  const auto [digits, seconds] = cut(text, '.');
  std::string full = format_local(now);
  std::erase_if(full, [](char c) { return contains("-: ", {&c, 1}); });
  full.resize(12);
  if (digits.size() >= 4 && digits.size() <= full.size() && digits.size() % 2 == 0) {
    full.replace(full.size() - digits.size(), digits.size(), digits);
    std::string iso = fmt::format("{}:{}:{}", full.substr(8, 2), full.substr(10),
                                  seconds.empty() ? "00" : seconds);
    if (digits.size() > 4) {
      iso =
          fmt::format("{}-{}-{}T{}", full.substr(0, 4), full.substr(4, 2), full.substr(6, 2), iso);
    }
    if (auto start = parse_instant(iso, now)) return start;
  }
  return not_valid("time", text, "1830 or 203103091830");
}

Result<model::MailOn> parse_mail_points(std::string_view text) {
  if (text.find_first_not_of("abefnpj,") != std::string_view::npos) {
    return not_valid("list of occasions for mail", text, "abe, or n for none");
  }
  return model::MailOn{contains(text, "b"), contains(text, "e"),
                       contains(text, "a") || contains(text, "f")};
}

Result<Request::Join> parse_join(std::string_view text) {
  if (text == "oe") return Request::Join::kStdout;
  if (text == "eo") return Request::Join::kStderr;
  if (text == "n") return Request::Join::kNeither;
  return not_valid("way to join the streams", text, "oe");
}

Result<bool> parse_yes(std::string_view text) {
  const std::string typed = lower_case(text);
  if (typed == "y" || typed == "true") return true;
  if (typed == "n" || typed == "false") return false;
  return not_valid("answer", text, "y or n");
}

Result<void> read_dependency(std::string_view condition, model::JobSpec& job) {
  auto [kind, ids] = cut(condition, ':');
  if (kind.ends_with("array")) kind.remove_suffix(5);
  for (const std::string_view id : split(ids, ':')) {
    const auto found = parse_job_id(id).and_then([&, word = kind](const model::JobName& name) {
      return model::parse_dependencies(fmt::format("{}:{}", word == "afterstart" ? "after" : word,
                                                   model::format_job_name(name)));
    });
    if (!found || !kind.starts_with("after")) {
      return not_valid("dependency", condition,
                       "afterok:12, afternotok:12, afterany:12 or after:12");
    }
    job.dependencies.push_back(found->front());
  }
  return {};
}

Result<void> read_attributes(std::string_view list, Request& request) {
  std::string_view name;
  for (const std::string_view item : split(list, ',')) {
    // A further condition of a dependency follows with no name of its own.
    const bool is_named = contains(item, "=");
    if (is_named) name = cut(item, '=').first;
    const std::string_view value = is_named ? cut(item, '=').second : item;
    Result<void> read;
    if (name == "depend") {
      if (is_named) request.spec.dependencies.clear();
      read = read_dependency(value, request.spec);
    } else if (name == "block") {
      read = store(request.wait, parse_yes)(value);
    } else if (name == "umask") {
      request.umask = parse_integer<std::uint32_t>(value, 8);
      if (!request.umask || request.umask > 0777U) return not_valid("umask", value, "022");
    } else if (name == "x" && lower_case(value).starts_with("advres:")) {
      request.spec.booking = cut(value, ':').second;
    } else if (name == "stagein" || name == "stageout") {
      return refuse("copy the files in the script")(value);
    } else {
      request.warnings.push_back(fmt::format("-W {} has no effect here", item));
    }
    if (!read) return read;
  }
  return {};
}

class Qsub {
 public:
  Qsub(const Context& context, Request start) : request(std::move(start)) {
    model::JobSpec& job = request.spec;
    const auto before_at = [](std::string& target) {
      return then([&target](std::string_view text) { target = cut(text, '@').first; });
    };
    flags = {
        {"N=", store(job.name)},
        {"q=", before_at(job.queue)},
        {"A=", store(job.account)},
        {"P=", store(project_)},
        {"l=", [this](std::string_view list) { return resources_.read(list, request); }},
        {"n", set_flag(job.first().exclusive)},
        {"t J=", [&job](std::string_view text) { return model::parse_array(text, job); }},
        {"a=", store(job.begin, [context](auto text) { return parse_start(text, context.now); })},
        {"h", set_flag(job.held)},
        {"W=", [this](std::string_view list) { return read_attributes(list, request); }},
        {"r=", store(job.requeue, parse_yes)},
        {"f", set_flag(job.outlives_nodes)},
        {"d w=", store(job.workdir)},
        {"o=", store(job.stdout_path)},
        {"e=", store(job.stderr_path)},
        {"j=", store(request.join, parse_join)},
        {"m=", store(job.mail_on, parse_mail_points)},
        {"M=", store(job.mail_to)},
        {"S=", before_at(request.shell)},
        {"V", set_flag(request.exports.all)},
        {"v=", then([this](std::string_view list) { request.exports.add(list); })},
        {"F=", store(request.arguments, shell_words)},
        {"I", set_flag(request.is_interactive)},
        {"z", set_flag(request.is_quiet)},
        {"p=", [this](std::string_view text) { return read_priority(text); }},
        {"x"},
        {"b="},
        {"k R=", nullptr, "output goes straight to its files"},
        {"c=", nullptr, "Muster writes no checkpoints"},
        {"T=", nullptr, "the site's own prolog and epilog run"},
        {"u=", nullptr, "a job runs as whoever submits it"},
        {"X", nullptr, "X11 is not forwarded"},
        {"C=", refuse("start the directives with #PBS")},
        {"D=", refuse("use a container in the script")},
        {"L=", refuse("use -l nodes=N:ppn=K")},
    };
    // Some tools write -N="name".
    for (Flag& flag : flags) {
      if (!flag.apply) continue;
      flag.apply = [apply = flag.apply](std::string_view value) {
        return apply(value.substr(value.starts_with('=') ? 1 : 0));
      };
    }
  }
  Qsub(const Qsub&) = delete;

  Result<Strings> read(const Strings& words) {
    Strings joined;  // Users put a space after the commas of a list.
    for (const std::string& word : words) {
      const bool goes_on =
          !joined.empty() && joined.back().ends_with(',') && !word.starts_with('-');
      (goes_on ? joined.back() : joined.emplace_back()) += word;
    }
    return read_flags(flags, joined, Operands::kMixWithFlags, request.warnings);
  }

  Result<void> read_directive(const Strings& words) {
    return read(words).map([this](const Strings& stray) {
      if (stray.empty()) return;
      request.warnings.push_back(fmt::format(
          "'{}' is ignored: it is neither an option nor the value of one", join(stray, " ")));
    });
  }

  Result<Request> finish() {
    request.spec.dialect = model::Dialect::kPbs;
    resources_.finish(request.spec);
    if (request.spec.account.empty()) request.spec.account = project_;
    return model::validate(request.spec).map([this] { return request; });
  }

  Request request;
  Flags flags;

 private:
  Result<void> read_priority(std::string_view text) {
    const auto priority = parse_integer<std::int16_t>(text.substr(text.starts_with('+') ? 1 : 0));
    if (!priority) return not_valid("priority", text, "-100");
    if (priority > 0)
      request.warnings.emplace_back("-p has no effect here: it can only be lowered");
    request.spec.nice = static_cast<std::uint32_t>(std::max(-*priority, 0));
    return {};
  }

  Resources resources_;
  std::string project_;
};

}  // namespace

Result<model::JobName> parse_job_id(std::string_view text) {
  const auto [id, index] = cut(cut(cut(trim(text), '@').first, '.').first, '[');
  const bool has_index = !index.empty() && index != "]";
  const auto name = model::parse_job_name(
      has_index ? fmt::format("{}_{}", id, cut(index, ']').first) : std::string(id));
  return name ? name : not_valid("job id", text, "27 or 27[3].server");
}

Result<Strings> read_operands(const Strings& words, const Context& context) {
  return Qsub(context, {}).read(words);
}

Result<Request> read_request(std::string_view saved, std::string_view file_name,
                             const Strings& words, const Context& context, Request start) {
  Qsub qsub(context, std::move(start));
  Strings& warnings = qsub.request.warnings;
  return read_directives(model::Dialect::kPbs, saved, file_name, warnings)
      .and_then([&](const std::vector<Directive>& directives) {
        return apply_directives(directives, warnings,
                                [&](const Strings& line) { return qsub.read_directive(line); });
      })
      .and_then([&] { return qsub.read(words); })
      .and_then([&](const Strings&) { return qsub.finish(); });
}

std::string list_qsub_flags() {
  const Environment none;
  return list_flags(Qsub({none}, {}).flags);
}

}  // namespace muster::dialect::pbs
