#include "wire/codec.h"

#include <bit>
#include <cassert>
#include <msgpack.hpp>

namespace muster::wire {
namespace {

using Item = Reader::Item;
using ItemType = Item::Type;

struct Sink {
  std::string& out;
  void write(const char* data, std::size_t size) { out.append(data, size); }
};

/// Lists the items of one value in order. An array or a map is followed by what it holds.
struct ItemLister : msgpack::null_visitor {
  const char* base = nullptr;
  std::vector<Item>* items = nullptr;

  bool add(Item item) {
    items->push_back(item);
    return true;
  }

  bool visit_nil() { return add({ItemType::kNil}); }
  bool visit_boolean(bool value) { return add({ItemType::kInteger, 0, value ? 1 : 0}); }
  bool visit_negative_integer(std::int64_t value) { return add({ItemType::kInteger, 0, value}); }
  bool visit_positive_integer(std::uint64_t value) {
    return add({ItemType::kInteger, 0, static_cast<std::int64_t>(value)});
  }
  bool visit_float32(float value) { return visit_float64(value); }
  bool visit_float64(double value) {
    return add({ItemType::kReal, 0, std::bit_cast<std::int64_t>(value)});
  }
  bool visit_bin(const char* data, std::uint32_t size) {
    return add({ItemType::kBytes, size, size == 0 ? 0 : data - base});
  }
  bool visit_str(const char* data, std::uint32_t size) { return visit_bin(data, size); }
  static bool visit_ext(const char*, std::uint32_t) { return false; }
  bool start_array(std::uint32_t size) { return add({ItemType::kArray, size}); }
  bool start_map(std::uint32_t size) { return add({ItemType::kMap, size}); }
};

}  // namespace

void Writer::nil() {
  Sink sink{out_};
  msgpack::packer(sink).pack_nil();
}

void Writer::integer(std::int64_t value) {
  Sink sink{out_};
  msgpack::packer(sink).pack_int64(value);
}

void Writer::real(double value) {
  Sink sink{out_};
  msgpack::packer(sink).pack_double(value);
}

void Writer::bytes(std::string_view value) {
  Sink sink{out_};
  msgpack::packer(sink).pack_bin(static_cast<std::uint32_t>(value.size()));
  out_ += value;
}

void Writer::array(std::size_t size) {
  Sink sink{out_};
  msgpack::packer(sink).pack_array(static_cast<std::uint32_t>(size));
}

void Writer::map(std::size_t size) {
  Sink sink{out_};
  msgpack::packer(sink).pack_map(static_cast<std::uint32_t>(size));
}

Reader::Reader(std::string_view bytes) : bytes_(bytes), allowance_(16 * kMiB + 32 * bytes.size()) {}

const Item* Reader::peek() {
  if (next_ == items_.size() && parsed_ < bytes_.size()) {
    items_.clear();
    next_ = 0;
    ItemLister lister{.base = bytes_.data(), .items = &items_};
    std::size_t end = parsed_;
    if (msgpack::parse(bytes_.data(), bytes_.size(), end, lister)) {
      parsed_ = end;
    } else {
      items_.clear();
    }
  }
  return next_ < items_.size() ? &items_[next_] : nullptr;
}

const Item* Reader::take(ItemType type) {
  const Item* item = peek();
  if (item == nullptr || item->type != type) return nullptr;
  ++next_;
  return item;
}

bool Reader::nil() { return take(ItemType::kNil) != nullptr; }

std::optional<std::int64_t> Reader::integer() {
  const Item* item = take(ItemType::kInteger);
  return item != nullptr ? std::optional(item->value) : std::nullopt;
}

std::optional<double> Reader::real() {
  if (const Item* item = take(ItemType::kReal)) return std::bit_cast<double>(item->value);
  // The library writes a whole number as an integer.
  const auto whole = integer();
  return whole ? std::optional(static_cast<double>(*whole)) : std::nullopt;
}

std::optional<std::string_view> Reader::bytes() {
  const Item* item = take(ItemType::kBytes);
  if (item == nullptr) return std::nullopt;
  return bytes_.substr(static_cast<std::size_t>(item->value), item->size);
}

std::optional<std::size_t> Reader::array() {
  const Item* item = take(ItemType::kArray);
  return item != nullptr ? std::optional<std::size_t>(item->size) : std::nullopt;
}

std::optional<std::size_t> Reader::map() {
  const Item* item = take(ItemType::kMap);
  return item != nullptr ? std::optional<std::size_t>(item->size) : std::nullopt;
}

bool Reader::skip(std::size_t values) {
  for (; values > 0; --values) {
    const Item* item = peek();
    if (item == nullptr) return false;
    if (item->type == ItemType::kArray) values += item->size;
    if (item->type == ItemType::kMap) values += 2 * std::size_t{item->size};
    ++next_;
  }
  return true;
}

bool Reader::may_allocate(std::size_t bytes) {
  if (bytes > allowance_) return false;
  allowance_ -= bytes;
  return true;
}

bool WriteFields::operator()(std::initializer_list<ConstField> fields) const {
  assert(std::ranges::adjacent_find(fields, std::greater_equal(), &ConstField::tag) ==
         fields.end());
  writer.map(fields.size() -
             static_cast<std::size_t>(std::ranges::count(fields, nullptr, &ConstField::member)));
  for (const ConstField& field : fields) {
    if (field.member == nullptr) continue;
    writer.integer(field.tag);
    field.write_member(writer, field.member);
  }
  return true;
}

bool AreAllZero::operator()(std::initializer_list<ConstField> fields) const {
  return std::ranges::all_of(fields, [](const auto& field) { return field.member == nullptr; });
}

bool ReadFields::operator()(std::initializer_list<Field> fields) const {
  if (reader == nullptr) return true;
  auto left = reader->map();
  for (; left && *left > 0; --*left) {
    const auto tag = reader->integer();
    if (!tag) return false;
    const Field* field = std::ranges::lower_bound(
        fields, *tag, {}, [](const Field& one) { return std::int64_t{one.tag}; });
    const bool is_known = field != fields.end() && field->tag == *tag;
    if (!is_known) reader->note_unknown_part();
    if (!(is_known ? field->read_member(*reader, field->member) : reader->skip(1))) return false;
  }
  return left.has_value();
}

}  // namespace muster::wire
