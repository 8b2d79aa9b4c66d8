# cmake -DFOLDER=pages "-DFILES=index.html;app.js" -DOUTPUT=page_files.cc -P embed_pages.cmake
set(entries "")
foreach(name IN LISTS FILES)
  file(READ ${FOLDER}/${name} text)
  string(APPEND entries "    {\"${name}\"sv, R\"embedded(${text})embedded\"sv},\n")
endforeach()

file(WRITE ${OUTPUT} "// Generated from src/web/pages/.
#include \"web/page_files.h\"

namespace muster::web {

std::span<const PageFile> page_files() {
  using namespace std::string_view_literals;
  static constexpr PageFile kFiles[] = {
${entries}  };
  return kFiles;
}

}  // namespace muster::web
")
