#include "importer/associations.h"

#include <fmt/core.h>

#include <algorithm>

namespace muster::importer {
namespace {

bool ends_in_gres(std::string_view text) {
  return text.substr(text.find_last_of(",='\"") + 1).starts_with("gres/");
}

/// Splits at the colons that are outside quotes, and drops the quotes. The colon in a type of GPU
/// or in a time is not quoted, and is told by the lack of a key after it.
Strings dump_fields(std::string_view text) {
  Strings fields{""};
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const std::string_view rest = text.substr(i + 1);
    const bool ends_field = trim(rest).empty() || rest.starts_with(':');
    if (quote == 0 && (c == '\'' || c == '"')) {
      quote = c;
    } else if (c == quote && ends_field) {
      quote = 0;
    } else if (quote == 0 && c == '#') {
      break;
    } else if (quote == 0 && c == ':' && contains(cut(rest, ':').first, "=") &&
               !ends_in_gres(text.substr(0, i))) {
      fields.emplace_back();
    } else {
      fields.back() += c;
    }
  }
  return fields;
}

/// A list of QOS replaces the parent's, unless its items begin with '+' or '-'.
std::set<std::string> qualities_in(const Record& record, std::set<std::string> inherited) {
  const Strings items = record.list("QOS QosLevel");
  const auto is_relative = [](const std::string& item) { return item[0] == '+' || item[0] == '-'; };
  if (!std::ranges::all_of(items, is_relative)) inherited.clear();
  for (const std::string& item : items) {
    const std::string name = lower_case(is_relative(item) ? item.substr(1) : item);
    if (item[0] == '-') {
      inherited.erase(name);
    } else {
      inherited.insert(name);
    }
  }
  return inherited;
}

void add_qos(const Record& record, Associations& into, Audit& audit) {
  const std::string name = lower_case(record.head().value);
  record.head().is_settled = true;
  if (!is_plain_name(name)) {
    record.dismiss();
    return audit.note(Fate::kClosed, record.head(),
                      "Muster cannot have this name. Add a [[qos]] with a plainer one.");
  }
  const auto [entry, is_new] = into.qualities.try_emplace(name, record);
  if (is_new) return;
  record.dismiss();
  audit.note(Fate::kUnneeded, record.head(), "This QOS has been read already, from the dump.");
}

class DumpReader {
 public:
  DumpReader(Associations& into, Audit& audit) : into_(into), audit_(audit) {}

  void read_line(std::string_view line, const std::string& place) {
    const auto [kind, rest] = cut(line, '-');
    const std::string word = lower_case(trim(kind));
    const Strings fields = dump_fields(trim(rest));
    const Scope scope = word == "qos" ? Scope::kQos : Scope::kAssociation;
    Record record;
    record.add(
        audit_.add({scope, std::string(trim(kind)), std::string(trim(fields[0])), place, true}));
    for (const std::string& field : std::span(fields).subspan(1)) {
      const auto [key, value] = cut(field, '=');
      record.add(audit_.add({scope, std::string(trim(key)), std::string(trim(value)), place}));
    }
    if (word == "qos") return add_qos(record, into_, audit_);
    if ((word == "cluster" || word == "machine") && into_.accounts.empty()) {
      into_.accounts.push_back(
          {std::string(kRootAccount), "", record, qualities_in(record, {"normal"})});
      return;
    }
    if (into_.accounts.empty() || (word != "parent" && word != "account" && word != "user")) {
      return audit_.refuse({"this line does not belong in the dump of one cluster", place,
                            "write the file with sacctmgr dump CLUSTER file=FILE"});
    }
    if (word == "parent") return choose_parent(record.head());
    if (word == "account") return add_account(record);
    add_user(record);
  }

 private:
  void choose_parent(const Setting& name) {
    const Account* found = into_.account(lower_case(name.value));
    if (found == nullptr) return audit_.refuse(name, "no earlier line defines that account");
    parent_ = static_cast<std::size_t>(found - into_.accounts.data());
  }

  void add_account(const Record& record) {
    const std::string name = lower_case(record.head().value);
    if (into_.account(name) != nullptr)
      return audit_.refuse(record.head(), "that account is defined twice");
    if (!is_plain_name(name)) {
      return audit_.refuse(record.head(),
                           "the name has more than letters, digits, '-', '_' and '.'",
                           "rename it throughout this file");
    }
    Account& parent = into_.accounts[parent_];
    parent.has_subaccounts = true;
    into_.accounts.push_back({name, parent.name, record, qualities_in(record, parent.qualities)});
  }

  void add_user(const Record& record) {
    const std::string& name = record.head().value;
    if (name.empty() || name.starts_with('@') || contains(name, ","))
      return audit_.refuse(record.head(), "that cannot be the name of a user");
    Account& account = into_.accounts[parent_];
    account.users.push_back(
        {name, record.text("Partition"), record, qualities_in(record, account.qualities)});
  }

  Associations& into_;
  Audit& audit_;
  std::size_t parent_ = 0;
};

}  // namespace

const Account* Associations::account(std::string_view name) const {
  const auto found = std::ranges::find(accounts, name, &Account::name);
  return found == accounts.end() ? nullptr : &*found;
}

std::vector<const Account*> Associations::lineage(const Account& from) const {
  std::vector<const Account*> line;
  for (const Account* one = &from; one != nullptr; one = account(one->parent)) line.push_back(one);
  return line;
}

void read_dump(const std::string& path, std::string_view saved, Associations& into, Audit& audit) {
  const std::string plain = as_plain_text(saved);
  DumpReader reader(into, audit);
  std::size_t number = 0;
  for (const std::string_view line : split(plain, '\n')) {
    ++number;
    if (!trim(line).empty() && !trim(line).starts_with('#') && !audit.fault())
      reader.read_line(line, fmt::format("{}:{}", path, number));
  }
  if (into.accounts.empty())
    audit.refuse(
        {"there is no cluster in it", path, "write it with sacctmgr dump CLUSTER file=FILE"});
}

void read_qos_list(const std::string& path, std::string_view saved, Associations& into,
                   Audit& audit) {
  const std::string plain = as_plain_text(saved);
  const auto lines = split(plain, '\n');
  const auto keys = split(lines.empty() ? "" : lines.front(), '|');
  const std::string remedy = "write the file with sacctmgr --parsable2 list qos";
  if (keys.size() < 2 || keys.front() != "Name")
    return audit.refuse({"its first line is not a heading that begins with Name|", path, remedy});
  for (std::size_t i = 1; i < lines.size(); ++i) {
    if (trim(lines[i]).empty()) continue;
    const std::string place = fmt::format("{}:{}", path, i + 1);
    const auto values = split(lines[i], '|');
    if (values.size() != keys.size())
      return audit.refuse({"this line does not have the heading's columns", place, remedy});
    Record record;
    for (std::size_t k = 0; k < keys.size(); ++k) {
      if (k == 0 || !values[k].empty())
        record.add(audit.add({Scope::kQos, std::string(keys[k]), std::string(values[k]), place}));
    }
    add_qos(record, into, audit);
  }
}

}  // namespace muster::importer
