#include "base/json.h"

#include <nlohmann/json.hpp>

#include "base/json_reader.h"
#include "base/overloaded.h"

namespace muster {
namespace {

using Document = nlohmann::ordered_json;

Document document_of(const Json& json) {
  return std::visit(Overloaded{
                        [](const Json::Array& items) {
                          Document array = Document::array();
                          for (const Json& item : items) array.push_back(document_of(item));
                          return array;
                        },
                        [](const Json::Object& members) {
                          Document object = Document::object();
                          for (const auto& [key, member] : members)
                            object[key] = document_of(member);
                          return object;
                        },
                        [](const auto& scalar) { return Document(scalar); },
                    },
                    json.value());
}

/// Gives nothing if the document is nested too deeply for the stack.
std::optional<Json> json_from(const Document& document, int depth_left) {
  if (document.is_boolean()) return Json(document.get<bool>());
  if (document.is_number_unsigned() && document.get<std::uint64_t>() > INT64_MAX)
    return Json(document.get<double>());
  if (document.is_number_integer()) return Json(document.get<std::int64_t>());
  if (document.is_number()) return Json(document.get<double>());
  if (document.is_string()) return Json(document.get<std::string>());
  if (!document.is_structured()) return Json();
  if (depth_left == 0) return std::nullopt;
  Json::Array items;
  Json::Object members;
  for (const auto& entry : document.items()) {
    auto inner = json_from(entry.value(), depth_left - 1);
    if (!inner) return std::nullopt;
    if (document.is_array())
      items.push_back(std::move(*inner));
    else
      members.emplace_back(entry.key(), std::move(*inner));
  }
  return document.is_array() ? Json(std::move(items)) : Json(std::move(members));
}

}  // namespace

std::optional<Json> parse_json(std::string_view text) {
  constexpr int kMostDepth = 32;
  const Document document = Document::parse(text, nullptr, /*allow_exceptions=*/false);
  if (document.is_discarded()) return std::nullopt;
  return json_from(document, kMostDepth);
}

std::string Json::text() const {
  return document_of(*this).dump(2, ' ', /*ensure_ascii=*/true,
                                 Document::error_handler_t::replace) +
         "\n";
}

}  // namespace muster
