#include <algorithm>

#include "command/session.h"
#include "slurm/commands.h"
#include "slurm/layout.h"
#include "slurm/selection.h"
#include "slurm/spelling.h"

namespace muster::slurm {
namespace {

using Waiting = const protocol::JobView*;

std::string seven_places(double value) { return fmt::format("{:.7f}", value); }

const Fields<Waiting>& priority_fields() {
  static const Fields<Waiting> kFields{
      {{"JOBID", "i"}, [](Waiting w) { return number(w->job.id); }},
      {{"PARTITION", "r"}, [](Waiting w) { return w->job.spec().queue; }},
      {{"USER", "u"}, [](Waiting w) { return client::name_of(w->job.user); }},
      {{"ACCOUNT", "o"}, [](Waiting w) { return w->group; }},
      {{"QOSNAME", "n"}, [](Waiting w) { return qos_of(w->job.spec()); }},
      {{"PRIORITY", "Y"}, [](Waiting w) { return priority_of(*w); }},
      {{"PRIORITY", "y"}, [](Waiting w) { return seven_places(normal_priority_of(*w)); }},
      {{"SITE", "S"}, [](Waiting w) { return points_of(*w).tier; }},
      {{"AGE", "A"}, [](Waiting w) { return points_of(*w).age; }},
      {{"AGE", "a"},
       [](Waiting w) { return seven_places(static_cast<double>(points_of(*w).age) / 99); }},
      {{"FAIRSHARE", "F"}, [](Waiting w) { return points_of(*w).fair_share; }},
      {{"FAIRSHARE", "f"},
       [](Waiting w) { return seven_places(w->priority->group_factor.value_or(0)); }},
      {{"PARTITION", "P p"}, [](Waiting w) { return points_of(*w).level; }},
      {{"NICE", "N"}, [](Waiting w) { return w->job.spec().nice; }},
      {{"ASSOC", "B b"}, "0"},
      {{"JOBSIZE", "J j"}, "0"},
      {{"QOS", "Q q"}, "0"},
      {{"TRES", "T t"}, ""},
  };
  return kFields;
}

Result<void> list_priorities(const command::Shim& shim, const Strings& arguments) {
  using dialect::collect, dialect::store, dialect::set_flag;
  Listing listing("SPRIO_");
  listing.is_long_format = false;
  Selection selection;
  bool is_normalised = false;
  const dialect::Flags flags{
      {"h noheader", set_flag(listing.has_header, false)},
      {"l long", set_flag(listing.is_detailed)},
      {"n norm", set_flag(is_normalised)},
      {"o format=", store(listing.format)},
      {"S sort=", store(listing.sort)},
      {"j jobs=", selection.add_jobs()},
      {"u user users=", selection.add_users()},
      {"p partition=", collect(selection.partitions)},
      {"M clusters cluster=", collect(selection.clusters)},
      {"w weights", dialect::refuse("the parts count in turn; see muster why JOB")}};
  if (auto read = shim.read_only_flags(flags, arguments); !read) return read;
  const std::string format =
      fmt::format("%.15i %.9r {}{}{}", listing.is_detailed ? "%.8u %.8o " : "",
                  is_normalised ? "%.10y %.10a %.10f" : "%.10Y %.10S %.10A %.10F %.10P",
                  listing.is_detailed ? " %.11N" : "");
  const Fields<Waiting>& fields = priority_fields();
  const auto layout = listing.layout(format, fields.headings());
  if (!layout) return fail(layout.error());
  client::Entries views;
  selection.unfolds = true;
  auto listed = Connection::open(shim, selection.clusters).and_then([&](Connection&& connection) {
    return selection.for_each_listed(
        connection, {.filter = {.states = {model::JobState::kPending}}, .without_lists = true},
        [&](const Listed& job) {
          if (job.view->priority) views.push_back(*job.view);
        });
  });
  if (!listed) return listed;

  std::vector<Waiting> rows;
  for (const protocol::JobView& view : views) rows.push_back(&view);
  if (auto sorted = fields.sort(rows, or_else(listing.sort, "i")); !sorted) return sorted;
  listing.print(*layout, fields.headings(), fields.texts(rows, layout->columns));
  return {};
}

}  // namespace

int sprio(const Strings& arguments) {
  const command::Shim shim("sprio", "[OPTIONS]");
  const auto done = list_priorities(shim, arguments);
  return done ? 0 : shim.fail(done.error());
}

}  // namespace muster::slurm
