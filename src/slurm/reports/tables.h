#pragma once

#include "slurm/layout.h"
#include "slurm/reports/ledger.h"

namespace muster::slurm::reports {

/// A report, with every column that it can show.
struct Table {
  struct Field {
    std::string title;
    std::string_view names;
    int width = 0;
  };

  Strings heading;  ///< The lines between the rules.
  std::vector<Field> fields;
  Strings usual_format;
  std::vector<Strings> rows;
};

Table table_for(const Request& request, const Ledger& ledger, const std::string& cluster);

}  // namespace muster::slurm::reports
