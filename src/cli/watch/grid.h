#pragma once

#include <map>

#include "client/overview.h"

/// The nodes of `muster top`, as lines of text.
namespace muster::cli {

enum class Colours : std::uint8_t { kNone, k8, k256 };

/// Gives each running job a letter and a colour, which it keeps for as long as it runs.
class Legend {
 public:
  explicit Legend(Colours colours) : colours_(colours) {}

  void update(const std::vector<protocol::JobView>& started);

  /// `count` cells in the job's letter and colour.
  std::string cells(JobId job, std::size_t count) const;

  /// `style` is that of the escape sequence SGR, such as "1;31".
  std::string styled(std::string_view text, std::string_view style) const;

 private:
  Colours colours_;
  std::map<JobId, std::size_t> slots_;
};

struct Grid {
  Strings lines;
  std::string scale;  ///< What one cell stands for.
};

/// In as much detail as fits: a cell is a core, some cores, a node or some nodes.
Grid draw_grid(const client::Overview& overview, const Legend& legend, std::size_t columns,
               std::size_t rows);

/// Cut or padded to `columns`, with control characters escaped.
std::string fitted(std::string_view text, std::size_t columns);

}  // namespace muster::cli
