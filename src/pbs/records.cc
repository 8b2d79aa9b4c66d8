#include "pbs/records.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "os/self.h"

namespace muster::pbs {
namespace {

std::string element_of(std::string_view name, std::string_view content) {
  return fmt::format("<{0}>{1}</{0}>", name, content);
}

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : printable(text)) {
    safe += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string(1, c);
  }
  return safe;
}

/// Calls `visit` with each plain attribute, and with each run of those that share a prefix.
template <class Visit>
void for_each_group(const Record& record, Visit visit) {
  const auto group_of = [](const Attribute& attribute) { return cut(attribute.name, '.').first; };
  for (auto first = record.attributes.begin(); first != record.attributes.end();) {
    const auto end = std::find_if(first, record.attributes.end(), [&](const auto& other) {
      return group_of(other) != group_of(*first);
    });
    visit(std::string(group_of(*first)), std::span(first, end), contains(first->name, "."));
    first = end;
  }
}

}  // namespace

void Record::add(std::string attribute, std::string value) {
  if (!value.empty()) attributes.push_back({std::move(attribute), std::move(value)});
}

void Record::add(std::string attribute, std::int64_t value) {
  attributes.push_back({std::move(attribute), std::to_string(value), /*is_number=*/true});
}

std::string as_text(const Record& record, std::string_view heading, std::size_t indent,
                    bool wraps) {
  constexpr std::size_t kFirstWidth = 79;
  constexpr std::size_t kLaterWidth = 70;
  std::string text = fmt::format("{}{}\n", heading, record.name);
  for (const Attribute& attribute : record.attributes) {
    const std::string line =
        fmt::format("{:{}}{} = {}", "", indent, attribute.name, printable(attribute.value));
    std::string_view piece = cut_to(line, wraps ? kFirstWidth : line.size());
    text += piece;
    for (std::size_t at = piece.size(); at < line.size(); at += piece.size()) {
      piece = cut_to(std::string_view(line).substr(at), kLaterWidth);
      text += fmt::format("\n\t{}", piece);
    }
    text += '\n';
  }
  return text + '\n';
}

std::string as_xml(const std::vector<Record>& records, std::string_view element,
                   std::string_view name_element) {
  std::string all;
  for (const Record& record : records) {
    std::string content = element_of(name_element, escaped(record.name));
    for_each_group(record, [&](const std::string& group, auto members, bool is_nested) {
      std::string inner;
      for (const Attribute& member : members) {
        inner += is_nested ? element_of(cut(member.name, '.').second, escaped(member.value))
                           : escaped(member.value);
      }
      content += element_of(group, inner);
    });
    all += element_of(element, content);
  }
  return records.empty() ? "" : "<?xml version=\"1.0\"?>\n" + element_of("Data", all) + "\n";
}

std::string as_json(const std::vector<Record>& records, const std::string& key,
                    const std::string& server) {
  const auto value_of = [](const Attribute& attribute) {
    return attribute.is_number ? Json(parse_integer<std::int64_t>(attribute.value))
                               : Json(attribute.value);
  };
  Json::Object all;
  for (const Record& record : records) {
    Json::Object object;
    for_each_group(record, [&](const std::string& group, auto members, bool is_nested) {
      Json::Object inner;
      for (const Attribute& member : members)
        inner.emplace_back(cut(member.name, '.').second, value_of(member));
      object.emplace_back(group, is_nested ? Json(std::move(inner)) : value_of(members.front()));
    });
    all.emplace_back(record.name, std::move(object));
  }
  return Json(Json::Object{{"timestamp", os::now().since_epoch / 1s},
                           {"pbs_server", server},
                           {key, std::move(all)}})
      .text();
}

}  // namespace muster::pbs
