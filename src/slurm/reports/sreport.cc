#include <fmt/core.h>

#include "os/self.h"
#include "slurm/commands.h"
#include "slurm/reports/tables.h"

namespace muster::slurm {
namespace {

Result<void> print_table(const reports::Table& table, const Strings& chosen,
                         const ReportFormat& format) {
  Headings headings;
  for (const auto& [title, names, width] : table.fields) headings.push_back({title, names, width});
  const auto layout = parse_report_format(chosen.empty() ? table.usual_format : chosen, headings);
  if (!layout) return fail(layout.error());
  std::vector<Strings> rows;
  for (const Strings& all : table.rows) {
    Strings& row = rows.emplace_back();
    for (const Column& column : layout->columns) row.push_back(all[column.field]);
  }
  if (format.has_header) fmt::print("{0:-<80}\n{1}\n{0:-<80}\n", "", join(table.heading, "\n"));
  format.print(*layout, headings, rows);
  return {};
}

Result<void> make_report(const command::Shim& shim, const Strings& arguments) {
  reports::Request request;
  ReportFormat format;
  dialect::Flags flags{{"t=", dialect::store(request.unit, reports::parse_time_unit)},
                       {"T tres=", dialect::store(request.resources, reports::parse_tres)},
                       {"M cluster=", dialect::collect(request.selection.clusters)},
                       {"a all_clusters local federation Q quiet"}};
  format.add_flags(flags);
  const auto words = shim.read(flags, arguments);
  if (!words) return fail(words.error());
  const Instant now = os::now();
  if (auto read = reports::read_request(*words, now, request); !read) return read;
  auto connection = Connection::open(shim, request.selection.clusters);
  if (!connection) return fail(connection.error());
  const auto ledger = reports::read_ledger(*connection, request, now);
  if (!ledger) return fail(ledger.error());
  return print_table(table_for(request, *ledger, connection->name), request.format, format);
}

}  // namespace

int sreport(const Strings& arguments) {
  const command::Shim shim("sreport",
                           "[OPTIONS] cluster|user|job REPORT [start=TIME] [end=TIME] ...");
  const auto done = make_report(shim, arguments);
  return done ? 0 : shim.fail(done.error());
}

}  // namespace muster::slurm
