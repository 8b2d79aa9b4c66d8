# cmake -DFILES=a.toml;b.toml -DOUTPUT=builtin_rules.cc -P embed_rules.cmake
set(entries "")
foreach(file IN LISTS FILES)
  get_filename_component(name ${file} NAME)
  file(READ ${file} text)
  string(APPEND entries "    {\"${name}\"sv, R\"embedded(${text})embedded\"sv},\n")
endforeach()

file(WRITE ${OUTPUT} "// Generated from src/verdict/log/rules/.
#include \"verdict/log/rule.h\"

namespace muster::verdict::log {

std::span<const RuleFile> builtin_rule_files() {
  using namespace std::string_view_literals;
  static constexpr RuleFile kFiles[] = {
${entries}  };
  return kFiles;
}

}  // namespace muster::verdict::log
")
