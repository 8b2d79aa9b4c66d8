#pragma once

#include <string>

#include "client/client.h"
#include "request/dialect/order.h"

/// From an order in any dialect to a submission that the controller understands.
namespace muster::cli {

struct Script {
  std::string name;  ///< As errors give it.
  std::string path;  ///< Empty unless it came from a file.
  std::string saved;
};

/// Reads stdin for "" or "-".
Result<Script> read_script(const std::string& path);

struct Placing {
  std::optional<std::string> token;
  bool is_local = false;  ///< Use the personal cluster even on another system's login node.
};

/// `order.job.dialect` decides the directory, the output files, the interpreter and the variables.
/// Refuses what could not start or write its output.
Result<client::Submitted> place_order(client::Client& cluster, const request::Order& order,
                                      const Script& script, const Placing& placing = {});

/// The last part of a PBS job id.
std::string server_of(const client::Description& description);

}  // namespace muster::cli
