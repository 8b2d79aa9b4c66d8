#include "verdict/python_stack.h"

#include <algorithm>

#include "verdict/frames.h"

namespace muster::verdict {
namespace {

/// Python writes whatever is not ASCII as \xe9, \u4e2d or \U0001f600.
std::string unescaped(std::string_view text) {
  std::string units;  // In UTF-16, with the high byte first.
  const auto add = [&](std::uint32_t unit) {
    units += {static_cast<char>(unit >> 8), static_cast<char>(unit)};
  };
  while (!text.empty()) {
    const std::size_t digits = text.starts_with("\\x")   ? 2
                               : text.starts_with("\\u") ? 4
                               : text.starts_with("\\U") ? 8
                                                         : 0;
    const auto escaped = digits != 0 && text.size() >= 2 + digits
                             ? parse_integer<std::uint32_t>(text.substr(2, digits), 16)
                             : std::nullopt;
    const std::uint32_t code = escaped.value_or(static_cast<unsigned char>(text.front()));
    if (code > 0xFFFF) add(0xD800 + ((code - 0x10000) >> 10));
    add(code > 0xFFFF ? 0xDC00 + (code & 0x3FF) : code);
    text.remove_prefix(escaped ? 2 + digits : 1);
  }
  std::string_view rest = units;
  return take_utf16(rest, std::endian::big);
}

/// What follows the last `marker`, if there is one.
std::optional<std::string_view> after_last(std::string_view text, std::string_view marker) {
  const std::size_t at = text.rfind(marker);
  if (at == std::string_view::npos) return std::nullopt;
  return text.substr(at + marker.size());
}

std::optional<std::string_view> path_in_packages(std::string_view path) {
  const auto inside = after_last(path, "/site-packages/");
  return inside ? inside : after_last(path, "/dist-packages/");
}

std::optional<std::string_view> path_in_standard_library(std::string_view path) {
  auto inside = after_last(path, "/lib/python3.");
  if (!inside) inside = after_last(path, "/lib64/python3.");
  return inside ? std::optional(cut(*inside, '/').second) : std::nullopt;
}

/// An installed file is shown as it is imported, since many are called __init__.py or utils.py.
void set_file(Frame& frame, std::string_view path) {
  // pip makes a script in bin/ that only calls the package. torch.fx and exec make up file names.
  const bool is_generated = (folder_of(path).ends_with("/bin") && !path.ends_with(".py")) ||
                            (path.starts_with('<') && path != "<string>" && path != "<stdin>");
  if (const auto packaged = path_in_packages(path)) {
    frame.file = *packaged;
    frame.module = cut(*packaged, '/').first;
  } else if (const auto standard = path_in_standard_library(path); standard || is_generated) {
    frame.file = standard.value_or(base_name(path));
    frame.module = "python";
  } else {
    frame.file = base_name(path);
  }
  frame.is_installed = !frame.module.empty();
}

/// `  File "train.py", line 12 in main`, where the line may be ???.
std::optional<Frame> parse_frame(std::string_view line) {
  constexpr std::string_view kStart = "  File \"";
  constexpr std::string_view kMiddle = "\", line ";
  const std::size_t middle = line.rfind(kMiddle);
  if (!line.starts_with(kStart) || middle == std::string_view::npos || middle <= kStart.size())
    return std::nullopt;
  const auto [number, rest] = cut(line.substr(middle + kMiddle.size()), ' ');
  if (!rest.starts_with("in ")) return std::nullopt;
  Frame frame{.function = unescaped(rest.substr(3)),
              .line = parse_integer<std::uint32_t>(number).value_or(0),
              .is_python = true};
  set_file(frame, unescaped(line.substr(kStart.size(), middle - kStart.size())));
  return frame;
}

/// `Thread 0x00007f3a (most recent call first):`, or the same with "Current thread".
std::optional<std::uint64_t> parse_thread(std::string_view line) {
  if (!line.starts_with("Thread 0x") && !line.starts_with("Current thread 0x")) return std::nullopt;
  return parse_integer<std::uint64_t>(cut(cut(line, 'x').second, ' ').first, 16);
}

/// With its types and parameters, the name of one of PyTorch's functions can fill a screen.
std::string bare_name(std::string function) {
  replace_all(function, "(anonymous namespace)::", "");
  std::string name;
  int depth = 0;
  for (const char letter : function) {
    if (letter == '(' && depth == 0) break;
    if (letter == '<') ++depth;
    if (depth == 0) name += letter;
    if (letter == '>' && depth > 0) --depth;
  }
  // A template's name comes after the type that it returns.
  return contains(name, "operator ") ? name : name.substr(name.rfind(' ') + 1);
}

}  // namespace

std::map<std::uint64_t, Stack> parse_python_threads(std::string_view dump) {
  std::map<std::uint64_t, Stack> threads;
  std::optional<std::uint64_t> thread;
  // A last line with no end was cut short.
  for (const std::string_view line : split(dump.substr(0, dump.rfind('\n') + 1), '\n')) {
    if (!line.starts_with(' ')) {
      thread = parse_thread(line);
    } else if (auto frame = parse_frame(line); frame && thread) {
      threads[*thread].push_back(std::move(*frame));
    }
  }
  return threads;
}

Stack with_python_frames(const Stack& compiled, const Stack& python) {
  if (python.empty()) return compiled;
  Stack stack;
  for (const Frame& frame : compiled) {
    if (runs_python(frame)) break;
    if (is_python_interpreter(frame.module) || contains(frame.function, "pybind11::")) continue;
    stack.emplace_back(frame).function = bare_name(frame.function);
  }
  // A thread that runs no Python of its own has the C library's frames at its root.
  if (std::ranges::none_of(compiled, runs_python)) {
    while (stack.size() > 1 && is_of_the_system(stack.back())) stack.pop_back();
  }
  stack.insert(stack.end(), python.begin(), python.end());
  return stack;
}

bool is_installed_for_python(std::string_view path) {
  return path_in_packages(path) || path_in_standard_library(path);
}

}  // namespace muster::verdict
