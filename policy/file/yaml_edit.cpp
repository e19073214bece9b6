#include "policy/file/yaml_edit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "base/text_file.hpp"
#include "policy/file/yaml.hpp"

namespace weir::policy::yaml {
namespace {

using Keys = std::span<const std::string>;

// With the two bytes of a no-break space, which the parser also takes for one.
constexpr std::string_view kIndentation = " \t\xc2\xa0";
// Of the places on one line where a key's text stands.
constexpr int kMaxPlacesTried = 100;

bool is_same_tree(const Node& a, const Node& b) {
  return a.kind == b.kind && a.text == b.text &&
         std::ranges::equal(a.children, b.children, [&](const Node& x, const Node& y) {
           return (a.kind != Node::Kind::map || x.key == y.key) && is_same_tree(x, y);
         });
}

void append_to_tree(Node& node, Keys path, const Node& items) {
  if (path.empty()) {
    if (node.kind == Node::Kind::scalar) node.children = {Node{node.kind, {}, std::exchange(node.text, {})}};
    node.kind = Node::Kind::list;
    node.children.insert(node.children.end(), items.children.begin(), items.children.end());
    return;
  }
  const auto* found = node.find(path.front());
  const auto index =
      found != nullptr ? static_cast<std::size_t>(found - node.children.data()) : node.children.size();
  node.kind = Node::Kind::map;
  if (found == nullptr) node.children.push_back({.key = path.front()});
  append_to_tree(node.children[index], path.subspan(1), items);
}

// What stands between the brackets of `node` in flow style.
std::string flow_members(const Node& node, bool as_json) {
  const auto scalar = [&](const std::string& text) {
    const auto written = quoted(std::string_view(text));
    return as_json && !written.starts_with('"') ? '"' + written + '"' : written;
  };
  std::string out;
  for (const auto& child : node.children) {
    if (!out.empty()) out += ", ";
    if (node.kind == Node::Kind::map) out += scalar(child.key) + ": ";
    out += child.kind == Node::Kind::scalar ? scalar(child.text)
           : child.kind == Node::Kind::map  ? "{" + flow_members(child, as_json) + "}"
                                            : "[" + flow_members(child, as_json) + "]";
  }
  return out;
}

// Finds the place for the new text by the look of the lines. It may guess wrong, so the caller checks.
class Editor {
 public:
  Editor(std::string_view text, Keys missing, const Node& items, std::string_view block)
      : text_(text), missing_(missing), block_(block) {
    append_to_tree(addition_, missing, items);
    const auto end = line_end(0);
    if (end < text_.size()) newline_ = text_.substr(end, next_line(0) - end);
    for (auto line = next_line(0); line < text_.size(); line = next_line(line)) {
      if (indent_at(line).empty() || is_blank(line)) continue;
      step_ = indent_at(line);
      break;
    }
  }

  std::size_t line_end(std::size_t at) const {
    return std::min(text_.find_first_of("\r\n", at), text_.size());
  }
  std::size_t next_line(std::size_t at) const {
    const auto rest = text_.substr(at = line_end(at));
    return at + (rest.starts_with("\r\r\n") ? 3 : rest.starts_with("\r\n") ? 2 : rest.empty() ? 0 : 1);
  }

  std::string add_to_root() const {
    auto value = skip_blanks(0);
    while (text_.substr(value).starts_with('%')) value = skip_blanks(line_end(value));
    if (text_.substr(value).starts_with("---")) value = skip_blanks(value + 3);
    if (text_.substr(value).starts_with('{')) return add_to_flow(value);
    return add_to_block(value, 0, true);
  }

  // `colon` ends the key of `node`.
  std::string add_to(const Node& node, std::size_t colon) const {
    const auto indent = std::string(indent_at(colon));
    auto value = skip_blanks(colon + 1);
    while (value < text_.size() && (text_[value] == '&' || text_[value] == '!'))
      value = skip_blanks(std::min(text_.find_first_of(" \t\r\n", value), text_.size()));
    const auto rest = text_.substr(value, line_end(value) - value);
    const auto written = trim(rest.substr(0, rest.find(" #")));
    const bool is_on_keys_line = value < line_end(colon);
    if (node.children.empty() && node.kind != Node::Kind::scalar) {
      // Nothing, "~" or "[]" gives way to a block, which can hold comments.
      if (!is_on_keys_line && node.kind == Node::Kind::null) return with_lines(colon, indent + step_);
      if (is_on_keys_line && !is_json() &&
          (written == "[]" || written == "{}" || written == "~" || written == "null"))
        return with_lines(colon, indent + step_).erase(value - 1, written.size() + 1);
    }
    if (node.kind == Node::Kind::null)
      return std::string(text_).replace(value, rest.starts_with('~') ? 1 : 4, enclosed(""));
    if (node.kind == Node::Kind::scalar) {
      // A quoted one ends at its quote, and a plain one is as long as its text.
      const bool is_quoted = rest.starts_with('"') || rest.starts_with('\'');
      const auto old = rest.substr(0, is_quoted ? rest.find(rest[0], 1) + 1 : node.text.size());
      const auto first = is_quoted ? std::string(old) : quoted(std::string_view(node.text));
      return std::string(text_).replace(value, old.size(), enclosed(first + ", "));
    }
    return rest.starts_with('[') || rest.starts_with('{') ? add_to_flow(value)
                                                          : add_to_block(value, indent.size(), false);
  }

 private:
  bool is_json() const {
    return text_.substr(skip_blanks(0)).starts_with('{') &&
           text_.substr(skip_blanks(skip_blanks(0) + 1)).starts_with('"');
  }
  std::string enclosed(const std::string& first) const {
    return (missing_.empty() ? "[" : "{") + first + flow_members(addition_, is_json()) +
           (missing_.empty() ? "]" : "}");
  }

  std::size_t line_start(std::size_t at) const {
    return at == 0 ? 0 : text_.find_last_of("\r\n", at - 1) + 1;
  }
  std::string_view indent_at(std::size_t at) const {
    const auto line = text_.substr(line_start(at));
    return line.substr(0, line.find_first_not_of(kIndentation));
  }
  // The line that starts at `line`, behind its indentation.
  std::string_view content_of(std::size_t line) const {
    return text_.substr(line, line_end(line) - line).substr(indent_at(line).size());
  }
  bool is_blank(std::size_t line) const { return without_comment(content_of(line)).empty(); }
  // Past spaces, line ends and comments.
  std::size_t skip_blanks(std::size_t at) const {
    while ((at = text_.find_first_not_of(" \t\xc2\xa0\r\n", at)) != npos && text_[at] == '#')
      at = line_end(at);
    return std::min(at, text_.size());
  }

  // With the missing keys and the items below the line of `at`.
  std::string with_lines(std::size_t at, std::string indent) const {
    std::string lines;
    for (const auto& key : missing_) {
      lines += fmt::format("{}{}{}:", newline_, indent, quoted(std::string_view(key)));
      indent += step_;
    }
    for (auto rest = block_; !rest.empty();)
      lines += fmt::format("{}{}{}", newline_, indent, take_line(rest));
    if (text_.empty()) return lines.substr(newline_.size()).append(newline_);
    return std::string(text_).insert(line_end(at), lines);
  }

  // Behind the last line of the block that starts at `first`, and the comments that are indented with it.
  std::string add_to_block(std::size_t first, std::size_t key_indent, bool is_root) const {
    const auto indent = indent_at(first);
    if (first == text_.size()) return with_lines(text_.find_last_not_of("\r\n") + 1, "");
    auto last = first;
    bool is_adjacent = true;
    for (auto line = next_line(first); line < text_.size(); line = next_line(line)) {
      const auto content = content_of(line);
      const auto depth = indent_at(line).size();
      if (is_blank(line)) {
        is_adjacent = is_adjacent && !content.empty() && depth > key_indent && depth >= indent.size();
      } else {
        const bool is_inside =
            is_root || depth > key_indent || (depth == indent.size() && content.starts_with('-'));
        if (!is_inside || (depth == 0 && (content.starts_with("---") || content.starts_with("...")))) break;
        is_adjacent = true;
      }
      if (is_adjacent) last = line;
    }
    return with_lines(last, std::string(indent));
  }

  // Behind the last thing before the bracket that closes the one at `open`.
  std::string add_to_flow(std::size_t open) const {
    auto last = open, at = open + 1;
    for (int depth = 1; at < text_.size(); ++at) {
      const char c = text_[at];
      if (c == '#' && std::string_view(" \t\r\n").find(text_[at - 1]) != npos) at = line_end(at);
      if (at == text_.size() || std::string_view(" \t\xc2\xa0\r\n").find(text_[at]) != npos) continue;
      if ((c == '"' || c == '\'') && std::string_view("[{,:'").find(text_[last]) != npos) {
        for (++at; at < text_.size() && text_[at] != c;) at += c == '"' && text_[at] == '\\' ? 2 : 1;
      }
      depth += c == '[' || c == '{' ? 1 : c == ']' || c == '}' ? -1 : 0;
      if (depth == 0) break;
      last = at;
    }
    if (at >= text_.size()) return {};
    const bool has_comma = text_[last] == ',';
    const std::string comma = has_comma || last == open ? "" : ",";
    std::string out(text_);
    if (line_end(last) > at || last == open)
      return out.insert(last + 1, comma + (last == open ? "" : " ") + flow_members(addition_, is_json()));
    // The closing bracket has a line of its own, and so does each new member.
    std::string lines;
    for (const auto& child : addition_.children) {
      lines += fmt::format("{}{}{},", newline_, indent_at(last),
                           flow_members({.kind = addition_.kind, .children = {child}}, is_json()));
    }
    if (!has_comma) lines.pop_back();
    return out.insert(line_end(last), lines).insert(last + 1, comma);
  }

  std::string_view text_;
  Keys missing_;
  std::string_view block_;
  Node addition_;  // the missing keys and the items
  std::string_view newline_ = "\n";
  std::string step_ = "  ";
};

}  // namespace

Result<std::string> append_items(std::string_view bytes, std::string_view file_name, Keys path,
                                 std::string_view items) {
  const auto decoded = decode_verbatim(bytes, file_name).value();
  auto text = bytes.find('\0') == npos ? bytes : std::string_view(decoded);
  const std::string mark(text.starts_with(kByteOrderMark) ? kByteOrderMark : "");
  text.remove_prefix(mark.size());
  const auto root = parse(decoded, file_name);
  const auto added = parse(items, "the new rules");
  if (added.kind != Node::Kind::list) return Error{"there is nothing to add"};
  auto expected = root;
  append_to_tree(expected, path, added);
  const auto is_right = [&](const std::string& edited) {
    try {
      return is_same_tree(parse(decode_verbatim(mark + edited, file_name).value(), file_name), expected);
    } catch (const Failure&) {
      return false;
    }
  };

  const auto* node = &root;
  for (; !path.empty() && node->find(path.front()) != nullptr; path = path.subspan(1))
    node = node->find(path.front());
  const Editor editor(text, path, added, items);
  if (node == &root) {
    if (const auto edited = editor.add_to_root(); is_right(edited)) return mark + edited;
  } else {
    std::size_t start = 0;
    for (int line = 1; line < node->line; ++line) start = editor.next_line(start);
    const auto line = text.substr(start, editor.line_end(start) - start);
    auto key = line.find(node->key);
    for (int tried = 0; key != npos && tried < kMaxPlacesTried;
         ++tried, key = line.find(node->key, key + 1)) {
      const auto colon = line.find_first_not_of("\"' \t", key + node->key.size());
      if (colon == npos || line[colon] != ':') continue;
      if (const auto edited = editor.add_to(*node, start + colon); is_right(edited)) return mark + edited;
    }
  }
  return Error{node->origin() +
               ": weir cannot add here and leave the rest as it is, as when an alias shares this value"};
}

}  // namespace weir::policy::yaml
