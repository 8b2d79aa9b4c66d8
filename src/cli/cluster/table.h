#pragma once

#include <vector>

#include "base/json.h"
#include "base/text.h"

/// Listings of any length, printed in bounded memory. Each is complete when it is destroyed.
namespace muster::cli {

/// Columns as wide as their contents. Control characters are escaped.
class Table {
 public:
  explicit Table(Strings headings) : widths_(headings.size()) { add(std::move(headings)); }
  ~Table() { flush(); }

  void add(Strings cells);

 private:
  void flush();

  std::vector<std::size_t> widths_;
  std::vector<Strings> rows_;
};

class JsonList {
 public:
  ~JsonList();
  void add(const Json& item);

 private:
  bool is_empty_ = true;
};

}  // namespace muster::cli
