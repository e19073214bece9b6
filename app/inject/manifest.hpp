#pragma once

#include <string>
#include <string_view>
#include <vector>

// Kubernetes manifests, read as kubectl reads them and written back with the same meaning. The policy's
// reader will not do: it forgets quotes, and to Kubernetes "true" and true differ. This one uses libyaml,
// of which Kubernetes's own parser is a port. Whatever is wrong is thrown as a Failure that names the line.
namespace weir::app::manifest {

constexpr std::size_t kMaxBytes = 32 << 20;
constexpr std::size_t kMaxDepth = 100;
// With aliases written out.
constexpr std::size_t kMaxNodes = 500'000;

struct Node {
  enum class Kind { scalar, list, map };

  Kind kind = Kind::scalar;
  // A scalar is never typed. It goes out quoted if it came quoted, so the next reader gives it the same type.
  std::string text = "null";
  std::string tag;
  bool quoted = false;  // or a block of text
  bool flow = false;    // in brackets
  std::string key;      // in a map
  bool quoted_key = false;
  std::vector<Node> children;
  std::size_t line = 0;

  static Node string(std::string_view value);
  [[noreturn]] void fail(std::string_view message) const;

  bool is_null() const;
  // Null stands for an empty map or list, and a missing key gives null.
  const Node& operator[](std::string_view name) const;
  const std::vector<Node>& items() const;
  // These make what is missing, and leave earlier references into this node dangling.
  Node& at(std::string_view name);
  std::vector<Node>& edit_items();
  void set(std::string_view name, Node value);
};

// The documents that are not empty, with aliases and merge keys resolved.
std::vector<Node> parse(std::string_view text);
std::string write(const std::vector<Node>& documents);

}  // namespace weir::app::manifest
