#pragma once

#include "store/database.h"

namespace muster::store::format_1 {

/// Saves a copy of the database beside it, and then rewrites it as format 2 in one transaction, a
/// row at a time. If this fails or is killed, the database is still whole and of format 1.
Result<void> migrate(Database& database, const std::function<void(const std::string&)>& say);

}  // namespace muster::store::format_1
