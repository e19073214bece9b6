#include "app/inject/manifest.hpp"

#include <fmt/core.h>
#include <yaml.h>

#include <algorithm>
#include <array>
#include <span>
#include <unordered_map>

#include "base/phrases.hpp"
#include "base/result.hpp"

namespace weir::app::manifest {
namespace {

using Kind = Node::Kind;

// Others, such as !!binary, could make Kubernetes read a different text than the one that was checked.
constexpr std::array<std::string_view, 8> kTags = {
    "", YAML_STR_TAG, YAML_INT_TAG, YAML_FLOAT_TAG, YAML_BOOL_TAG, YAML_NULL_TAG, YAML_SEQ_TAG, YAML_MAP_TAG};

std::string from_yaml(const yaml_char_t* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

const yaml_char_t* to_yaml(std::string_view text) {
  return reinterpret_cast<const yaml_char_t*>(text.data());
}

class Reader {
 public:
  explicit Reader(std::string_view text) {
    yaml_parser_initialize(&parser_);
    yaml_parser_set_input_string(&parser_, to_yaml(text.empty() ? "" : text), text.size());
  }
  Reader(const Reader&) = delete;
  ~Reader() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  std::vector<Node> documents() {
    std::vector<Node> all;
    while (next() != YAML_STREAM_END_EVENT) {
      if (event_.type != YAML_DOCUMENT_START_EVENT) continue;
      anchors_.clear();
      next();
      if (auto document = value(0); !document.is_null()) all.push_back(std::move(document));
    }
    return all;
  }

 private:
  yaml_event_type_t next() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) == 0) {
      Node{.line = parser_.problem_mark.line + 1}.fail(
          fmt::format("not valid YAML ({}); a template must be rendered first",
                      parser_.problem != nullptr ? parser_.problem : "out of memory"));
    }
    return event_.type;
  }

  void count(const Node& node, std::size_t depth) {
    const auto refuse = [&](const std::string& why) { Node{.line = event_.start_mark.line + 1}.fail(why); };
    if (depth > kMaxDepth) refuse(fmt::format("nested more than {} deep", kMaxDepth));
    bytes_ += node.key.size() + node.text.size();
    if (++nodes_ > kMaxNodes || bytes_ > kMaxBytes)
      refuse("too large with its aliases written out; inject one workload at a time");
    for (const auto& child : node.children) count(child, depth + 1);
  }

  // The value that the current event begins.
  Node value(std::size_t depth) {
    Node node{.line = event_.start_mark.line + 1};
    const auto& data = event_.data;
    if (event_.type == YAML_ALIAS_EVENT) {
      const auto found = anchors_.find(from_yaml(data.alias.anchor));
      if (found == anchors_.end()) node.fail("this alias has no anchor before it; put text with * in quotes");
      count(found->second, depth);
      return found->second;
    }
    std::string anchor;
    const auto begin = [&](const auto& start, Kind kind, std::string_view text) {
      anchor = from_yaml(start.anchor);
      node.tag = from_yaml(start.tag);
      node.kind = kind;
      node.text = text;
      if (std::ranges::count(kTags, node.tag) == 0)
        node.fail(fmt::format("write this value without the tag {}", excerpt(node.tag)));
      count(node, depth);
    };
    if (event_.type == YAML_SCALAR_EVENT) {
      begin(data.scalar, Kind::scalar,
            {reinterpret_cast<const char*>(data.scalar.value), data.scalar.length});
      node.quoted = data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
      // In brackets, libyaml would write nothing as '', which is a string.
      if (node.text.empty() && node.is_null()) node.text = "null";
    } else if (event_.type == YAML_SEQUENCE_START_EVENT) {
      begin(data.sequence_start, Kind::list, "");
      node.flow = !is_json_ && data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE;
      while (next() != YAML_SEQUENCE_END_EVENT) node.children.push_back(value(depth + 1));
    } else {
      begin(data.mapping_start, Kind::map, "");
      const bool flow = data.mapping_start.style == YAML_FLOW_MAPPING_STYLE;
      if (depth == 0) is_json_ = flow;
      node.flow = flow && !is_json_;
      node.children = entries(depth + 1);
    }
    if (!anchor.empty()) {
      count(node, depth);
      anchors_[anchor] = node;
    }
    return node;
  }

  // As for kubectl, the later of two entries wins, even if it is a merged one.
  std::vector<Node> entries(std::size_t depth) {
    std::vector<Node> all;
    std::unordered_map<std::string, std::size_t> places;
    const auto put = [&](Node entry) {
      const auto [place, is_new] = places.emplace(entry.key, all.size());
      (is_new ? all.emplace_back() : all[place->second]) = std::move(entry);
    };
    while (next() != YAML_MAPPING_END_EVENT) {
      const auto key = value(depth);
      if (key.kind != Kind::scalar || !key.tag.empty())
        key.fail("a key must be plain or quoted text; a template must be rendered first");
      next();
      auto entry = value(depth);
      if (key.text != "<<" || key.quoted) {
        entry.key = key.text;
        entry.quoted_key = key.quoted;
        put(std::move(entry));
        continue;
      }
      const auto sources = entry.kind == Kind::list ? std::span(entry.children) : std::span(&entry, 1);
      for (auto at = sources.size(); at-- > 0;) {
        if (sources[at].kind != Kind::map) key.fail("<< takes a map, or a list of maps");
        for (auto& merged : sources[at].children) put(std::move(merged));
      }
    }
    return all;
  }

  yaml_parser_t parser_{};
  yaml_event_t event_{};
  std::unordered_map<std::string, Node> anchors_;
  bool is_json_ = false;  // It goes out as ordinary YAML, and not as one long line.
  std::size_t nodes_ = 0, bytes_ = 0;
};

class Writer {
 public:
  Writer() {
    yaml_emitter_initialize(&emitter_);
    yaml_emitter_set_unicode(&emitter_, 1);
    yaml_emitter_set_width(&emitter_, -1);
    const auto append = [](void* text, unsigned char* bytes, std::size_t size) {
      static_cast<std::string*>(text)->append(reinterpret_cast<const char*>(bytes), size);
      return 1;
    };
    yaml_emitter_set_output(&emitter_, append, &text_);
  }
  Writer(const Writer&) = delete;
  ~Writer() { yaml_emitter_delete(&emitter_); }

  std::string stream(const std::vector<Node>& documents) {
    emit(yaml_stream_start_event_initialize(&event_, YAML_UTF8_ENCODING));
    for (const auto& document : documents) {
      emit(yaml_document_start_event_initialize(&event_, nullptr, nullptr, nullptr, 0));
      value(document);
      emit(yaml_document_end_event_initialize(&event_, 1));
    }
    emit(yaml_stream_end_event_initialize(&event_));
    return text_;
  }

 private:
  void emit(int made) {
    if (made == 0 || yaml_emitter_emit(&emitter_, &event_) == 0)
      throw Failure("the manifest has text that cannot be written as YAML; check its \\u escapes");
  }

  void scalar(const std::string& text, bool quoted, const std::string& tag = {}) {
    // libyaml itself turns to single quotes where plain text does not fit, and then to double ones.
    auto style = quoted ? YAML_SINGLE_QUOTED_SCALAR_STYLE : YAML_PLAIN_SCALAR_STYLE;
    if (text.find('\n') != std::string::npos) style = YAML_LITERAL_SCALAR_STYLE;
    const int untagged = tag.empty() ? 1 : 0;
    emit(yaml_scalar_event_initialize(&event_, nullptr, tag.empty() ? nullptr : to_yaml(tag), to_yaml(text),
                                      static_cast<int>(text.size()), untagged, untagged, style));
  }

  void value(const Node& node) {
    if (node.kind == Kind::scalar) return scalar(node.text, node.quoted, node.tag);
    const bool flow = node.flow, is_map = node.kind == Kind::map;
    emit(is_map
             ? yaml_mapping_start_event_initialize(&event_, nullptr, nullptr, 1,
                                                   flow ? YAML_FLOW_MAPPING_STYLE : YAML_ANY_MAPPING_STYLE)
             : yaml_sequence_start_event_initialize(
                   &event_, nullptr, nullptr, 1, flow ? YAML_FLOW_SEQUENCE_STYLE : YAML_ANY_SEQUENCE_STYLE));
    for (const auto& child : node.children) {
      if (is_map) scalar(child.key, child.quoted_key);
      value(child);
    }
    emit(is_map ? yaml_mapping_end_event_initialize(&event_) : yaml_sequence_end_event_initialize(&event_));
  }

  yaml_emitter_t emitter_{};
  yaml_event_t event_{};
  std::string text_;
};

void expect(const Node& node, Kind kind) {
  if (node.kind == kind || node.is_null()) return;
  node.fail(fmt::format("{} must be a {}", node.key.empty() ? "this" : excerpt(node.key),
                        kind == Kind::map ? "map" : "list"));
}

void make(Node& node, Kind kind) {
  expect(node, kind);
  node.kind = kind;
  node.text.clear();
}

}  // namespace

Node Node::string(std::string_view value) {
  return {.text = std::string(value), .quoted = true};
}

void Node::fail(std::string_view message) const {
  throw Failure(fmt::format("line {}: {}", line, message));
}

bool Node::is_null() const {
  return kind == Kind::scalar && !quoted && tag.empty() &&
         (text.empty() || text == "~" || text == "null" || text == "Null" || text == "NULL");
}

const Node& Node::operator[](std::string_view name) const {
  static const Node missing;
  expect(*this, Kind::map);
  const auto found = std::ranges::find(children, name, &Node::key);
  return found == children.end() ? missing : *found;
}

const std::vector<Node>& Node::items() const {
  expect(*this, Kind::list);
  return children;
}

Node& Node::at(std::string_view name) {
  make(*this, Kind::map);
  const auto found = std::ranges::find(children, name, &Node::key);
  return found != children.end() ? *found
                                 : children.emplace_back(Node{.key = std::string(name), .line = line});
}

std::vector<Node>& Node::edit_items() {
  make(*this, Kind::list);
  return children;
}

void Node::set(std::string_view name, Node value) {
  value.key = name;
  at(name) = std::move(value);
}

std::vector<Node> parse(std::string_view text) {
  return Reader(text).documents();
}

std::string write(const std::vector<Node>& documents) {
  return Writer().stream(documents);
}

}  // namespace weir::app::manifest
