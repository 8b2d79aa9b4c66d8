#include "base/json.h"

#include <nlohmann/json.hpp>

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

}  // namespace

std::string Json::text() const {
  return document_of(*this).dump(2, ' ', /*ensure_ascii=*/true,
                                 Document::error_handler_t::replace) +
         "\n";
}

}  // namespace muster
