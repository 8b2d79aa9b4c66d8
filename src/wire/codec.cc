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
  // Most writes are of one byte, for which this is much quicker than append.
  void write(const char* data, std::size_t size) {
    for (const char byte : std::string_view(data, size)) out.push_back(byte);
  }
};

/// Lists the items of one value in order. An array or a map is followed by what it holds.
struct ItemLister : msgpack::null_visitor {
  const char* base = nullptr;
  std::vector<Item>* items = nullptr;

  bool add(ItemType type, std::uint32_t size = 0, std::int64_t value = 0) {
    items->emplace_back(type, size, value);
    return true;
  }

  bool visit_nil() { return add(ItemType::kNil); }
  bool visit_boolean(bool value) { return add(ItemType::kInteger, 0, value ? 1 : 0); }
  bool visit_negative_integer(std::int64_t value) { return add(ItemType::kInteger, 0, value); }
  bool visit_positive_integer(std::uint64_t value) {
    return add(ItemType::kInteger, 0, static_cast<std::int64_t>(value));
  }
  bool visit_float32(float value) { return visit_float64(value); }
  bool visit_float64(double value) {
    return add(ItemType::kReal, 0, std::bit_cast<std::int64_t>(value));
  }
  bool visit_bin(const char* data, std::uint32_t size) {
    return add(ItemType::kBytes, size, size == 0 ? 0 : data - base);
  }
  bool visit_str(const char* data, std::uint32_t size) { return visit_bin(data, size); }
  static bool visit_ext(const char*, std::uint32_t) { return false; }
  bool start_array(std::uint32_t size) { return add(ItemType::kArray, size); }
  bool start_map(std::uint32_t size) { return add(ItemType::kMap, size); }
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

Reader Reader::sharing(const Bytes& bytes) {
  Reader reader(bytes);
  reader.shared_ = bytes;
  return reader;
}

Bytes Reader::keep(std::string_view part) const {
  return shared_.empty() ? std::string(part) : shared_.part(part);
}

bool Reader::parse_next() {
  items_.clear();
  next_ = 0;
  if (parsed_ == bytes_.size()) return false;
  items_.reserve(std::min<std::size_t>(bytes_.size() - parsed_, 256 * kKiB) / 2);
  ItemLister lister{.base = bytes_.data(), .items = &items_};
  std::size_t end = parsed_;
  if (msgpack::parse(bytes_.data(), bytes_.size(), end, lister)) {
    parsed_ = end;
  } else {
    items_.clear();
  }
  return !items_.empty();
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
  std::size_t count = 0;
  std::uint32_t last_tag = 0;
  for (const ConstField& field : fields) {
    assert(field.tag > last_tag);
    last_tag = field.tag;
    count += field.member != nullptr ? 1 : 0;
  }
  writer.map(count);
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
  const Field* field = fields.begin();
  for (; left && *left > 0; --*left) {
    const auto tag = reader->integer();
    if (!tag) return false;
    // Tags rise as we write them, so the search goes on from the last one.
    if (field == fields.end() || field->tag > *tag) field = fields.begin();
    while (field != fields.end() && field->tag < *tag) ++field;
    const bool is_known = field != fields.end() && field->tag == *tag;
    if (!is_known) reader->note_unknown_part();
    if (!(is_known ? field->read_member(*reader, field->member) : reader->skip(1))) return false;
  }
  return left.has_value();
}

}  // namespace muster::wire
