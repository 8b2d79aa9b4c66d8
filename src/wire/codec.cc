#include "wire/codec.h"

#include <msgpack/null_visitor.hpp>
#include <msgpack/pack.hpp>
#include <msgpack/unpack.hpp>

namespace muster::wire {
namespace {

struct Sink {
  std::string& out;
  void write(const char* data, std::size_t size) { out.append(data, size); }
};

/// The first token of some bytes: a scalar, or the head of an array without its items.
struct Token : msgpack::null_visitor {
  enum class Type { kOther, kNil, kInteger, kBytes, kArray };
  Type type = Type::kOther;
  std::int64_t number = 0;
  std::string_view bytes;
  std::size_t length = 0;

  explicit Token(std::string_view from) {
    if (from.empty()) return;
    msgpack::parse(from.data(), from.size(), length, *this);
    // The parser was stopped at the array's head, and has not counted it.
    if (type == Type::kArray) length = from[0] == '\xDD' ? 5 : from[0] == '\xDC' ? 3 : 1;
  }

  bool found(Type what, std::int64_t value = 0) {
    type = what;
    number = value;
    return what != Type::kArray;
  }
  bool visit_nil() { return found(Type::kNil); }
  bool visit_negative_integer(std::int64_t value) { return found(Type::kInteger, value); }
  bool visit_positive_integer(std::uint64_t value) {
    return found(Type::kInteger, static_cast<std::int64_t>(value));
  }
  bool visit_bin(const char* data, std::uint32_t size) {
    bytes = {data, size};
    return found(Type::kBytes);
  }
  bool start_array(std::uint32_t size) { return found(Type::kArray, size); }
  static bool start_map(std::uint32_t) { return false; }
};

std::optional<Token> take(std::string_view& rest, Token::Type type) {
  const Token token(rest);
  if (token.type != type) return std::nullopt;
  rest.remove_prefix(token.length);
  return token;
}

}  // namespace

void Writer::nil() {
  Sink sink{out_};
  msgpack::packer(sink).pack_nil();
}

void Writer::integer(std::int64_t value) {
  Sink sink{out_};
  msgpack::packer(sink).pack_int64(value);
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

bool Reader::nil() { return take(rest_, Token::Type::kNil).has_value(); }

std::optional<std::int64_t> Reader::integer() {
  const auto token = take(rest_, Token::Type::kInteger);
  return token ? std::optional(token->number) : std::nullopt;
}

std::optional<std::string_view> Reader::bytes() {
  const auto token = take(rest_, Token::Type::kBytes);
  return token ? std::optional(token->bytes) : std::nullopt;
}

std::optional<std::size_t> Reader::array() {
  const auto token = take(rest_, Token::Type::kArray);
  return token ? std::optional(static_cast<std::size_t>(token->number)) : std::nullopt;
}

bool Reader::skip(std::size_t values) {
  for (; values > 0; --values) {
    const Token token(rest_);
    if (token.type == Token::Type::kOther) return false;
    rest_.remove_prefix(token.length);
    if (token.type == Token::Type::kArray) values += static_cast<std::size_t>(token.number);
  }
  return true;
}

}  // namespace muster::wire
