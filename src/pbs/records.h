#pragma once

#include <string>
#include <vector>

#include "base/json.h"

/// The long listings of jobs, queues, nodes and the server, in each of their forms.
namespace muster::pbs {

struct Attribute {
  std::string name;  ///< "Resource_List.walltime" is nested in XML and JSON.
  std::string value;
  bool is_number = false;
};

struct Record {
  std::string name;
  std::vector<Attribute> attributes;

  /// Leaves out what is empty.
  void add(std::string attribute, std::string value);
  void add(std::string attribute, std::int64_t value);
};

/// A heading, then "name = value" lines, then a blank one. With `wraps`, long lines go on after a
/// tab.
std::string as_text(const Record& record, std::string_view heading, std::size_t indent, bool wraps);

/// <Data><`element`><`name_element`>...
std::string as_xml(const std::vector<Record>& records, std::string_view element,
                   std::string_view name_element);

/// PBS Pro's form, with the records under `key`.
std::string as_json(const std::vector<Record>& records, const std::string& key,
                    const std::string& server);

}  // namespace muster::pbs
