// sbatch's own options, and the order in which its sources count.

#include <fmt/core.h>

#include "dialect/directives.h"
#include "dialect/pbs_options.h"
#include "dialect/slurm_options.h"
#include "model/spec_text.h"

namespace muster::dialect::slurm {
namespace {

class Batch {
 public:
  explicit Batch(const Context& context) : options(context) {
    Request& request = options.request();
    flags = {
        {"a array=",
         [&request](std::string_view text) { return model::parse_array(text, request.spec); }},
        {"wrap=", then([this](std::string_view command) { wrap = command; })},
        {"requeue", set_flag(request.spec.requeue)},
        {"no-requeue", set_flag(request.spec.requeue, false)},
        {"W wait", set_flag(request.wait)},
        {"parsable", set_flag(request.is_parsable)},
        {"ignore-pbs", set_flag(ignores_pbs)},
        {"kill-on-invalid-dep=", then([&request](std::string_view wish) {
           if (lower_case(wish) != "yes")
             request.warnings.emplace_back(
                 "a job whose dependency can never be met is always cancelled");
         })},
        {"i input=", store(request.spec.stdin_path)},
        {"export-file=", refuse("use --export, or source the file in the script")},
    };
    const Flags shared = options.flags();
    flags.insert(flags.end(), shared.begin(), shared.end());
  }

  Result<Strings> read(const Strings& words) {
    return read_flags(flags, words, Operands::kEndFlags, options.request().warnings);
  }

  Result<void> read_directive(const Strings& words) {
    const auto stray = read(words);
    if (!stray) return fail(stray.error());
    if (stray->empty()) return {};
    return fail(
        {.cause = fmt::format("Invalid directive found in batch script: {}", stray->front()),
         .remedy = "quote a value that has spaces, and put none around ="});
  }

  Options options;
  Flags flags;
  std::optional<std::string> wrap;
  bool ignores_pbs = false;
};

/// As in Slurm, #PBS lines count too, and outrank #SBATCH lines.
void obey_pbs(std::string_view saved, std::string_view file_name, const Context& context,
              Request& request) {
  const auto merged = pbs::read_request(saved, file_name, {}, context, {.spec = request.spec});
  if (!merged) {
    return request.warnings.push_back("the #PBS lines are ignored: " + merged.error().text());
  }
  const Json::Object before = model::to_json(request.spec);
  const Json::Object after = model::to_json(merged->spec);
  Strings overridden;
  for (std::size_t i = 0; i < before.size(); ++i) {
    const std::string was = before[i].second.text();
    const bool was_stated = !contains("null\n[]\nfalse\n", was);
    if (was_stated && was != after[i].second.text()) overridden.push_back(before[i].first);
  }
  if (!overridden.empty()) {
    request.warnings.push_back(fmt::format(
        "{}: #PBS lines override #SBATCH lines for {}; add --ignore-pbs if that is not meant",
        file_name, join(overridden, ", ")));
  }
  request.spec = merged->spec;
}

/// The options of each component, which a lone colon separates, and what follows the last.
struct SplitLine {
  std::vector<Strings> options;
  BatchLine rest;
};

Result<SplitLine> split_line(Strings words, const Context& context) {
  SplitLine line;
  while (line.options.size() < model::kMaxComponents) {
    Batch batch(context);
    const auto operands = batch.read(words);
    if (!operands) return fail(operands.error());
    line.options.emplace_back(words.begin(), words.end() - std::ssize(*operands));
    line.rest = {batch.wrap ? batch.wrap : line.rest.wrap, *operands};
    if (operands->empty() || operands->front() != ":") return line;
    words.assign(operands->begin() + 1, operands->end());
  }
  return fail(
      {.cause = fmt::format("a job may have at most {} components", model::kMaxComponents)});
}

std::vector<std::vector<Directive>> by_component(const std::vector<Directive>& directives) {
  std::vector<std::vector<Directive>> groups(1);
  for (const Directive& directive : directives) {
    const std::string first = directive.words.empty() ? "" : lower_case(directive.words.front());
    if (first == "hetjob" || first == "packjob") {
      groups.emplace_back();
    } else {
      groups.back().push_back(directive);
    }
  }
  return groups;
}

/// `with_pbs` is the script, if its #PBS lines may count.
Result<Request> read_component(const std::vector<Directive>& directives, const Strings& words,
                               std::string_view with_pbs, std::string_view file_name,
                               const Context& context) {
  Batch batch(context);
  Request& request = batch.options.request();
  return apply_directives(directives, request.warnings,
                          [&](const Strings& line) { return batch.read_directive(line); })
      .and_then([&] {
        Batch line(context);
        const bool ignores_pbs = batch.ignores_pbs || (line.read(words) && line.ignores_pbs) ||
                                 context.environment.contains("SBATCH_IGNORE_PBS");
        if (!ignores_pbs && contains(with_pbs, "#PBS"))
          obey_pbs(with_pbs, file_name, context, request);
        return batch.options.read_variables("SBATCH_");
      })
      .and_then([&] { return batch.read(words); })
      .and_then([&](const Strings&) { return batch.options.finish(); });
}

}  // namespace

Result<BatchLine> read_batch_line(const Strings& words, const Context& context) {
  return split_line(words, context).map([](const SplitLine& line) { return line.rest; });
}

Result<Request> read_batch_request(std::string_view saved, std::string_view file_name,
                                   const Strings& words, const Context& context) {
  Strings warnings;
  const auto directives = read_directives(model::Dialect::kSlurm, saved, file_name, warnings);
  if (!directives) return fail(directives.error());
  auto line = split_line(words, context);
  if (!line) return fail(line.error());
  auto groups = by_component(*directives);
  groups.resize(std::max(groups.size(), line->options.size()));
  line->options.resize(groups.size());

  auto whole = read_component(groups[0], line->options[0], saved, file_name, context);
  for (std::size_t i = 1; whole && i < groups.size(); ++i) {
    const auto added =
        read_component(groups[i], line->options[i], "", file_name, context)
            .and_then([&](const Request& part) { return add_component(*whole, part); });
    if (!added) return fail(added.error());
  }
  if (whole) whole->warnings.insert(whole->warnings.begin(), warnings.begin(), warnings.end());
  return whole;
}

std::string list_batch_flags() {
  const Environment none;
  return list_flags(Batch({none}).flags);
}

}  // namespace muster::dialect::slurm
