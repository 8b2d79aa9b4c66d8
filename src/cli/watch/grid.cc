#include "cli/watch/grid.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <cwchar>
#include <set>

#include "base/arithmetic.h"

namespace muster::cli {
namespace {

constexpr std::string_view kJobLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
constexpr auto kJobShades = std::to_array({75, 215, 114, 211, 141, 80, 221, 174, 111, 149, 183});
constexpr auto kPlainJobShades = std::to_array({46, 42, 43, 45, 47});
constexpr std::size_t kLongestLabel = 16;

/// The mark of a core or a node that no job has. The graver states come later.
struct StateMark {
  std::string_view state;
  char mark;
  std::string_view style;
};

constexpr auto kStateMarks = std::to_array<StateMark>({{"idle", '.', "2"},
                                                       {"off", '_', "2"},
                                                       {"booting", '^', "36"},
                                                       {"drained", '~', "33"},
                                                       {"down", '!', "1;31"}});

const StateMark& state_mark_of(const protocol::NodeView& node) {
  const auto* found = std::ranges::find(kStateMarks, node.state, &StateMark::state);
  return found == kStateMarks.end() ? kStateMarks.front() : *found;
}

class GridPainter {
 public:
  GridPainter(const client::Overview& overview, const Legend& legend, std::size_t columns)
      : nodes_(overview.nodes), legend_(legend), columns_(columns) {
    for (const protocol::JobView& view : overview.started) {
      for (const model::NodeAllocation& part : view.job.attempt().allocation) {
        if (!part.is_released) tenants_[part.node].push_back({view.job.id, part.resources.cpus});
      }
    }
    for (const protocol::NodeView& node : nodes_) {
      label_ = std::max(label_, std::min({node.name.size(), kLongestLabel, (columns - 1) / 2}));
      most_cpus_ = std::max<std::size_t>(most_cpus_, node.total.cpus);
    }
  }

  Grid paint(std::size_t rows) {
    // A bar of fewer than four cells says little more than one cell does.
    for (std::size_t cores = 1; cores == 1 || divide_up(most_cpus_, cores) >= 4; cores *= 2) {
      const std::size_t across = (columns_ + 2) / (label_ + 1 + divide_up(most_cpus_, cores) + 2);
      if (across != 0 && divide_up(nodes_.size(), across) <= rows) return by_cores(cores, across);
    }
    const std::size_t width = columns_ - std::min(columns_ - 1, label_ + 1);
    const std::size_t in_tens = (width + 1) / 11 * 10;
    if (in_tens * rows >= nodes_.size()) return by_nodes(1, in_tens, /*has_gaps=*/true);
    return by_nodes(divide_up(nodes_.size(), width * rows), width, /*has_gaps=*/false);
  }

 private:
  struct Tenant {
    JobId job{};
    std::size_t cpus = 0;
  };

  Grid by_cores(std::size_t cores, std::size_t across) {
    Grid grid{.scale = count_of(cores, "core")};
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      const protocol::NodeView& node = nodes_[i];
      if (i % across == 0) grid.lines.emplace_back();
      const std::size_t size = std::max<std::size_t>(1, divide_up(node.total.cpus, cores));
      const StateMark& state_mark = state_mark_of(node);
      std::string& line = grid.lines.back();
      line +=
          legend_.styled(fitted(node.name, label_), state_mark.mark == '.' ? "" : state_mark.style);
      line += ' ';
      std::size_t cpus = 0;
      std::size_t drawn = 0;
      for (const Tenant& tenant : tenants_[node.name]) {
        const std::size_t end = std::min(size, divide_up(cpus += tenant.cpus, cores));
        line += legend_.cells(tenant.job, end - std::exchange(drawn, end));
      }
      line += legend_.styled(std::string(size - drawn, state_mark.mark), state_mark.style);
      if ((i + 1) % across != 0 && i + 1 < nodes_.size())
        line.append(divide_up(most_cpus_, cores) - size + 2, ' ');
    }
    return grid;
  }

  Grid by_nodes(std::size_t nodes, std::size_t across, bool has_gaps) {
    Grid grid{.scale = count_of(nodes, "node")};
    for (std::size_t cell = 0; cell * nodes < nodes_.size(); ++cell) {
      const auto rest = std::span(nodes_).subspan(cell * nodes);
      if (cell % across == 0) {
        grid.lines.push_back(across == columns_ ? "" : fitted(rest.front().name, label_) + ' ');
      } else if (has_gaps && cell % 10 == 0) {
        grid.lines.back() += ' ';
      }
      grid.lines.back() += cell_for(rest.first(std::min(nodes, rest.size())));
    }
    return grid;
  }

  /// A cell shows its nodes' worst state if any is in trouble, or else their largest job.
  std::string cell_for(std::span<const protocol::NodeView> nodes) {
    const StateMark* gravest = kStateMarks.data();
    Tenant largest;
    for (const protocol::NodeView& node : nodes) {
      gravest = std::max(gravest, &state_mark_of(node));
      for (const Tenant& tenant : tenants_[node.name]) {
        if (tenant.cpus > largest.cpus) largest = tenant;
      }
    }
    const bool is_trouble = gravest->state == "drained" || gravest->state == "down";
    if (largest.cpus != 0 && !is_trouble) return legend_.cells(largest.job, 1);
    return legend_.styled({&gravest->mark, 1}, gravest->style);
  }

  const std::vector<protocol::NodeView>& nodes_;
  const Legend& legend_;
  std::size_t columns_;
  std::size_t label_ = 0;
  std::size_t most_cpus_ = 1;
  std::map<std::string, std::vector<Tenant>> tenants_;
};

}  // namespace

void Legend::update(const std::vector<protocol::JobView>& started) {
  std::map<JobId, std::size_t> kept;
  std::set<std::size_t> taken;
  for (const protocol::JobView& view : started) {
    if (const auto old = slots_.find(view.job.id); old != slots_.end()) {
      kept.insert(*old);
      taken.insert(old->second);
    }
  }
  std::size_t slot = 0;
  for (const protocol::JobView& view : started) {
    while (taken.contains(slot)) ++slot;
    if (kept.try_emplace(view.job.id, slot).second) ++slot;
  }
  slots_ = std::move(kept);
}

std::string Legend::cells(JobId job, std::size_t count) const {
  // The counts of letters and of shades have no common factor, so a pair is long in coming again.
  const std::size_t slot = slots_.at(job);
  return styled(std::string(count, kJobLetters[slot % kJobLetters.size()]),
                colours_ == Colours::k256
                    ? fmt::format("38;5;16;48;5;{}", kJobShades.at(slot % kJobShades.size()))
                    : fmt::format("30;{}", kPlainJobShades.at(slot % kPlainJobShades.size())));
}

std::string Legend::styled(std::string_view text, std::string_view style) const {
  if (colours_ == Colours::kNone || style.empty() || text.empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[m", style, text);
}

Grid draw_grid(const client::Overview& overview, const Legend& legend, std::size_t columns,
               std::size_t rows) {
  if (overview.nodes.empty() || columns == 0 || rows == 0) return {};
  return GridPainter(overview, legend, columns).paint(rows);
}

std::string fitted(std::string_view text, std::size_t columns) {
  // Whatever the user's locale, for `printable` leaves only UTF-8.
  static const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(kUtf8);
  std::string shown = printable(text);
  std::size_t end = 0;
  std::size_t width = 0;
  while (end < shown.size()) {
    wchar_t character = 0;
    std::mbstate_t state{};
    std::size_t bytes = std::mbrtowc(&character, &shown[end], shown.size() - end, &state);
    if (bytes > shown.size() - end) bytes = 1;
    const int known = wcwidth(character);
    const std::size_t more = known < 0 ? 1 : static_cast<std::size_t>(known);
    if (width + more > columns) break;
    width += more;
    end += bytes;
  }
  uselocale(before);
  shown.resize(end);
  return shown.append(columns - width, ' ');
}

}  // namespace muster::cli
