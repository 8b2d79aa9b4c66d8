#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/labels.h"
#include "base/units.h"
#include "wire/bytes.h"

/// Tagged MessagePack for plain structs.
///
/// | C++                        | MessagePack                                         |
/// |----------------------------|-----------------------------------------------------|
/// | a struct with MUSTER_FIELDS| a map from tags to the members that are not zero    |
/// | an enum with MUSTER_LABELS | its label; any other enum is its number             |
/// | a variant                  | an array of the alternative's `kKind` and its value |
/// | a string, or Bytes         | bytes, which need not be UTF-8                      |
/// | an empty optional          | nil                                                 |
/// | a map                      | an array of pairs                                   |
/// | a Duration                 | milliseconds                                        |
namespace muster::wire {

class Writer {
 public:
  explicit Writer(std::string& out) : out_(out) {}

  void nil();
  void integer(std::int64_t value);
  void real(double value);
  void bytes(std::string_view value);
  void array(std::size_t size);
  void map(std::size_t size);

 private:
  std::string& out_;
};

/// Takes one item at a time from the front of some bytes. Each member gives nothing if the next
/// item is not of its type.
class Reader {
 public:
  struct Item {
    enum class Type : std::uint8_t { kNil, kInteger, kReal, kBytes, kArray, kMap };
    Item(Type of, std::uint32_t count, std::int64_t content)
        : type(of), size(count), value(content) {}

    Type type;
    std::uint32_t size;
    std::int64_t value;  ///< For kBytes, where they begin.
  };

  explicit Reader(std::string_view bytes);

  /// The Bytes that this one reads are parts of `bytes`, and not copies.
  static Reader sharing(const Bytes& bytes);

  /// Makes what `bytes` or `rest` gave outlive the input.
  Bytes keep(std::string_view part) const;

  bool nil();
  std::optional<std::int64_t> integer();
  std::optional<double> real();
  std::optional<std::string_view> bytes();
  std::optional<std::size_t> array();
  std::optional<std::size_t> map();
  bool skip(std::size_t values);

  /// What follows the outermost value that was read last.
  std::string_view rest() const { return bytes_.substr(parsed_); }

  /// Says whether so much more memory is in proportion to the input. Otherwise a peer could make us
  /// build a large struct for each byte that it sends.
  bool may_allocate(std::size_t bytes);

  /// Whether a tag, a label or a kind was passed over, as one from a later release is.
  bool has_unknown_parts() const { return has_unknown_parts_; }
  void note_unknown_part() { has_unknown_parts_ = true; }

 private:
  const Item* peek() { return next_ < items_.size() || parse_next() ? &items_[next_] : nullptr; }
  bool parse_next();
  const Item* take(Item::Type type);

  std::string_view bytes_;
  Bytes shared_;
  std::size_t parsed_ = 0;
  std::vector<Item> items_;  ///< Those of the outermost value in hand.
  std::size_t next_ = 0;
  std::size_t allowance_;
  bool has_unknown_parts_ = false;
};

template <class T>
concept Record = requires(T value) {
  value.with_fields(0);
};

template <class T>
concept Pair = requires(T value) {
  value.first, value.second;
};

template <class T>
concept Optional = requires(T value) {
  value.has_value();
};

template <class T>
concept Shared = requires(T value) {
  value.use_count();
};

template <class T>
concept Variant = requires(T value) {
  value.valueless_by_exception();
};

template <class T>
concept Map = requires {
  typename T::mapped_type;
};

template <class T>
void write(Writer& writer, const T& value);

template <class T>
[[nodiscard]] bool read(Reader& reader, T& value);

template <class T>
bool is_zero(const T& value);

template <class T>
void set_zero(T& value);

/// A member with its type erased, so that the loops over a struct's members are compiled once.
struct ConstField {
  template <class T>
  ConstField(std::uint32_t number, const T& value)
      : tag(number), member(wire::is_zero(value) ? nullptr : &value), write_member(write_as<T>) {}

  template <class T>
  static void write_as(Writer& writer, const void* value) {
    wire::write(writer, *static_cast<const T*>(value));
  }

  std::uint32_t tag;
  const void* member;  ///< Null if it is zero.
  void (*write_member)(Writer&, const void*);
};

struct Field {
  template <class T>
  Field(std::uint32_t number, T& value) : tag(number), member(&value), read_member(read_as<T>) {
    wire::set_zero(value);
  }

  template <class T>
  static bool read_as(Reader& reader, void* value) {
    return wire::read(reader, *static_cast<T*>(value));
  }

  std::uint32_t tag;
  void* member;
  bool (*read_member)(Reader&, void*);
};

struct WriteFields {
  Writer& writer;
  bool operator()(std::initializer_list<ConstField> fields) const;
};

struct AreAllZero {
  bool operator()(std::initializer_list<ConstField> fields) const;
};

/// With no reader, it only leaves the members zero.
struct ReadFields {
  Reader* reader = nullptr;
  bool operator()(std::initializer_list<Field> fields) const;
};

/// Labels and kinds have no zero, and are always written.
template <class T>
bool is_zero(const T& value) {
  if constexpr (Labelled<T> || Variant<T> || Pair<T>) {
    return false;
  } else if constexpr (std::is_scalar_v<T> || std::is_same_v<T, Duration>) {
    return value == T{};
  } else if constexpr (Optional<T> || Shared<T>) {
    return !value;
  } else if constexpr (Record<T>) {
    return value.with_fields(AreAllZero{});
  } else {
    return value.empty();
  }
}

template <class T>
void set_zero(T& value) {
  if constexpr (Record<T>) {
    value.with_fields(ReadFields{});
  } else if constexpr (requires { value.clear(); }) {
    value.clear();
  } else if constexpr (!Labelled<T> && !Variant<T>) {
    value = T{};
  }
}

template <Variant T>
std::string_view kind_of(const T& value) {
  return std::visit([](const auto& content) { return content.kKind; }, value);
}

/// Those of a variant's alternatives.
template <class T>
inline constexpr std::array<std::string_view, 0> kKinds{};

template <class... Alternatives>
inline constexpr std::array kKinds<std::variant<Alternatives...>>{Alternatives::kKind...};

template <std::size_t Size>
constexpr bool are_distinct(const std::array<std::string_view, Size>& kinds) {
  for (std::size_t i = 0; i < Size; ++i) {
    for (std::size_t k = 0; k < i; ++k) {
      if (kinds[i] == kinds[k]) return false;
    }
  }
  return true;
}

template <class... Alternatives>
void write_content(Writer& writer, const std::variant<Alternatives...>& value) {
  std::visit([&](const auto& content) { write(writer, content); }, value);
}

/// Fails on a kind that we do not know, and notes that.
template <class... Alternatives>
[[nodiscard]] bool read_content(Reader& reader, std::string_view kind,
                                std::variant<Alternatives...>& value) {
  static_assert(are_distinct(kKinds<std::variant<Alternatives...>>));
  if (((kind != Alternatives::kKind) && ...)) reader.note_unknown_part();
  return ((kind == Alternatives::kKind && read(reader, value.template emplace<Alternatives>())) ||
          ...);
}

template <class T>
void write(Writer& writer, const T& value) {
  if constexpr (Labelled<T>) {
    writer.bytes(label(value));
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    writer.integer(static_cast<std::int64_t>(value));
  } else if constexpr (std::is_same_v<T, double>) {
    writer.real(value);
  } else if constexpr (std::is_same_v<T, Duration>) {
    writer.integer(value.count());
  } else if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, Bytes>) {
    writer.bytes(value);
  } else if constexpr (Optional<T> || Shared<T>) {
    value ? write(writer, *value) : writer.nil();
  } else if constexpr (Pair<T>) {
    writer.array(2);
    write(writer, value.first);
    write(writer, value.second);
  } else if constexpr (Variant<T>) {
    writer.array(2);
    writer.bytes(kind_of(value));
    write_content(writer, value);
  } else if constexpr (Record<T>) {
    value.with_fields(WriteFields{writer});
  } else {
    writer.array(value.size());
    for (const auto& item : value) write(writer, item);
  }
}

/// A label that we do not know leaves the value as it is.
template <Labelled T>
bool read_label(Reader& reader, T& value) {
  const auto text = reader.bytes();
  const auto known = from_label<T>(text.value_or(""));
  if (text && !known) reader.note_unknown_part();
  value = known.value_or(value);
  return text.has_value();
}

template <class Item>
bool read_items(Reader& reader, std::vector<Item>& items) {
  auto left = reader.array();
  items.clear();
  if (!left || !reader.may_allocate(*left * sizeof(Item))) return false;
  items.reserve(*left);
  for (; *left > 0; --*left) {
    if (!read(reader, items.emplace_back())) return false;
  }
  return true;
}

template <class T>
bool read(Reader& reader, T& value) {
  if constexpr (Labelled<T>) {
    return read_label(reader, value);
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    const auto wide = reader.integer();
    value = static_cast<T>(wide.value_or(0));
    return wide == static_cast<std::int64_t>(value);
  } else if constexpr (std::is_same_v<T, double>) {
    const auto real = reader.real();
    value = real.value_or(0);
    return real.has_value();
  } else if constexpr (std::is_same_v<T, Duration>) {
    const auto count = reader.integer();
    value = Duration(count.value_or(0));
    return count.has_value();
  } else if constexpr (std::is_same_v<T, std::string>) {
    const auto bytes = reader.bytes();
    value = bytes.value_or("");
    return bytes.has_value();
  } else if constexpr (std::is_same_v<T, Bytes>) {
    const auto bytes = reader.bytes();
    value = bytes ? reader.keep(*bytes) : Bytes();
    return bytes.has_value();
  } else if constexpr (Optional<T>) {
    value.reset();
    return reader.nil() || read(reader, value.emplace());
  } else if constexpr (Shared<T>) {
    const auto fresh = std::make_shared<std::remove_const_t<typename T::element_type>>();
    value = fresh;
    return reader.may_allocate(sizeof(*fresh)) && read(reader, *fresh);
  } else if constexpr (Pair<T>) {
    return reader.array() == 2U && read(reader, value.first) && read(reader, value.second);
  } else if constexpr (Variant<T>) {
    const auto kind = reader.array() == 2U ? reader.bytes() : std::nullopt;
    if (!kind) return false;
    if (std::ranges::count(kKinds<T>, *kind) != 0) return read_content(reader, *kind, value);
    reader.note_unknown_part();
    return reader.skip(1);
  } else if constexpr (Record<T>) {
    return value.with_fields(ReadFields{&reader});
  } else if constexpr (Map<T>) {
    std::vector<std::pair<typename T::key_type, typename T::mapped_type>> items;
    if (!read_items(reader, items)) return false;
    value = T(std::make_move_iterator(items.begin()), std::make_move_iterator(items.end()));
    return true;
  } else {
    return read_items(reader, value);
  }
}

template <class T>
std::string encode(const T& value) {
  std::string bytes;
  Writer writer(bytes);
  write(writer, value);
  return bytes;
}

/// An unknown tag is passed over, and an unknown label or kind leaves its member as it was made.
template <class T>
std::optional<T> decode(std::string_view bytes) {
  Reader reader(bytes);
  T value{};
  if (!read(reader, value) || !reader.rest().empty()) return std::nullopt;
  return value;
}

}  // namespace muster::wire
