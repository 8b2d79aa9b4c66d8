#pragma once

#include <span>
#include <string_view>

namespace muster::web {

struct PageFile {
  std::string_view path;
  std::string_view content;
};

/// The files of pages/, as they were at build time.
std::span<const PageFile> page_files();

}  // namespace muster::web
