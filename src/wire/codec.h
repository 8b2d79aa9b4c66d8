#pragma once

#include <bit>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/units.h"

/// MessagePack for plain structs. A struct that has MUSTER_FIELDS is an array of those members;
/// strings are bytes; an empty optional is nil; a map is an array of pairs; a double is the
/// integer that has its bits.
namespace muster::wire {

class Writer {
 public:
  explicit Writer(std::string& out) : out_(out) {}
  void nil();
  void integer(std::int64_t value);
  void bytes(std::string_view value);
  void array(std::size_t size);

 private:
  std::string& out_;
};

/// Takes one value at a time from the front of some bytes. It allocates nothing, so a peer cannot
/// make us reserve more than it has sent. Each member gives nothing if the next value is not of
/// its type.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}
  bool nil();
  std::optional<std::int64_t> integer();
  std::optional<std::string_view> bytes();
  std::optional<std::size_t> array();
  bool skip(std::size_t values);
  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

template <class T>
concept Record = requires(T value) {
  value.fields();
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
concept Map = requires {
  typename T::mapped_type;
};

template <class T>
void write(Writer& writer, const T& value) {
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    writer.integer(static_cast<std::int64_t>(value));
  } else if constexpr (std::is_same_v<T, double>) {
    writer.integer(std::bit_cast<std::int64_t>(value));
  } else if constexpr (std::is_same_v<T, Duration>) {
    writer.integer(value.count());
  } else if constexpr (std::is_same_v<T, std::string>) {
    writer.bytes(value);
  } else if constexpr (Optional<T>) {
    value ? write(writer, *value) : writer.nil();
  } else if constexpr (Pair<T>) {
    writer.array(2);
    write(writer, value.first);
    write(writer, value.second);
  } else if constexpr (Record<T>) {
    writer.array(std::tuple_size_v<decltype(value.fields())>);
    std::apply([&](const auto&... members) { (write(writer, members), ...); }, value.fields());
  } else {
    writer.array(value.size());
    for (const auto& item : value) write(writer, item);
  }
}

template <class T>
[[nodiscard]] bool read(Reader& reader, T& value);

template <class... Members>
[[nodiscard]] bool read_members(Reader& reader, Members&... members) {
  auto left = reader.array();
  [[maybe_unused]] const auto next = [&](auto& member) {
    return *left == 0 || (--*left, read(reader, member));
  };
  return left && (next(members) && ... && reader.skip(*left));
}

template <class T>
bool read(Reader& reader, T& value) {
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    const auto wide = reader.integer();
    value = static_cast<T>(wide.value_or(0));
    return wide == static_cast<std::int64_t>(value);
  } else if constexpr (std::is_same_v<T, double>) {
    const auto bits = reader.integer();
    value = std::bit_cast<double>(bits.value_or(0));
    return bits.has_value();
  } else if constexpr (std::is_same_v<T, Duration>) {
    const auto count = reader.integer();
    value = Duration(count.value_or(0));
    return count.has_value();
  } else if constexpr (std::is_same_v<T, std::string>) {
    const auto bytes = reader.bytes();
    value = bytes.value_or("");
    return bytes.has_value();
  } else if constexpr (Optional<T>) {
    value.reset();
    return reader.nil() || read(reader, value.emplace());
  } else if constexpr (Pair<T>) {
    return read_members(reader, value.first, value.second);
  } else if constexpr (Record<T>) {
    return std::apply([&](auto&... all) { return read_members(reader, all...); }, value.fields());
  } else if constexpr (Map<T>) {
    std::vector<std::pair<typename T::key_type, typename T::mapped_type>> items;
    if (!read(reader, items)) return false;
    value = T(items.begin(), items.end());
    return true;
  } else {
    const auto size = reader.array();
    value.clear();
    while (size && value.size() < *size) {
      if (!read(reader, value.emplace_back())) return false;
    }
    return size.has_value();
  }
}

template <class T>
std::string encode(const T& value) {
  std::string bytes;
  Writer writer(bytes);
  write(writer, value);
  return bytes;
}

template <class T>
std::optional<T> decode(std::string_view bytes) {
  Reader reader(bytes);
  T value{};
  if (!read(reader, value) || !reader.rest().empty()) return std::nullopt;
  return value;
}

}  // namespace muster::wire
