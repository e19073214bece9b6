#include "launcher/files/git.hpp"

#include <fcntl.h>

#include "base/text.hpp"
#include "launcher/files/path.hpp"
#include "launcher/kernel.hpp"

namespace weir::launcher {
namespace {

// Each costs several mounts, and the kernel allows a namespace 100,000.
constexpr std::size_t kMaxHookFolders = 1000;

std::string unquoted(std::string_view value) {
  std::string plain;
  bool quoted = false;
  for (std::size_t at = 0; at < value.size(); ++at) {
    if (!quoted && (value[at] == '#' || value[at] == ';')) break;
    if (value[at] == '"') {
      quoted = !quoted;
    } else {
      if (value[at] == '\\' && at + 1 < value.size()) ++at;
      plain += value[at];
    }
  }
  return std::string(trim(plain));
}

std::string quoted(std::string_view value) {
  std::string text = "\"";
  for (const char character : value) {
    if (character == '"' || character == '\\') text += '\\';
    text += character;
  }
  return text + "\"";
}

// Where a one-line file in `folder` points.
std::optional<std::string> pointer_in(const std::string& folder, std::string_view name,
                                      std::string_view label) {
  const auto text = read_at(AT_FDCWD, join(folder, name));
  if (!text || !text->starts_with(label)) return {};
  const auto resolved = resolve_path(join(folder, trim(std::string_view(*text).substr(label.size()))));
  return resolved ? std::optional(resolved->path) : std::nullopt;
}

}  // namespace

std::optional<std::string> git_setting(std::string_view configuration, std::string_view section,
                                       std::string_view key) {
  std::optional<std::string> value;
  bool inside = false;
  for (auto line : split(configuration, '\n')) {
    line = trim(line);
    if (const auto end = line.find(']'); line.starts_with('[') && end != std::string_view::npos) {
      inside = equals_ignoring_case(trim(line.substr(1, end - 1)), section);
      line.remove_prefix(end + 1);
    }
    const auto equals = line.find('=');
    if (inside && equals != std::string_view::npos &&
        equals_ignoring_case(trim(line.substr(0, equals)), key)) {
      value = unquoted(line.substr(equals + 1));
    }
  }
  return value;
}

std::optional<std::string> repository_of_worktree(const std::string& folder) {
  const auto own = pointer_in(folder, ".git", "gitdir:");
  if (!own || name_of(parent_of(*own)) != "worktrees" || is_within(*own, folder)) return {};
  // Anyone can write a .git file. Only the repository's owner can have written the way back.
  if (pointer_in(*own, "gitdir", "") != join(folder, ".git")) return {};
  auto repository = parent_of(parent_of(*own));
  if (!status_of(join(repository, "HEAD")) || !status_of(join(repository, "objects"))) return {};
  return repository;
}

std::vector<std::string> hook_folders(const std::string& top, const Tree& tree) {
  std::vector<std::string> folders;
  for (const auto& [path, stamp] : tree.entries) {
    if (name_of(path) != "HEAD" || !tree.entries.contains(join(parent_of(path), "objects"))) continue;
    const auto repository = join(top, parent_of(path));
    folders.push_back(join(repository, "hooks"));
    const auto configuration = read_at(AT_FDCWD, join(repository, "config")).value_or("");
    if (const auto chosen = git_setting(configuration, "core", "hooksPath"); chosen && !chosen->empty()) {
      folders.push_back(join(name_of(repository) == ".git" ? parent_of(repository) : repository, *chosen));
    }
    if (folders.size() > kMaxHookFolders) {
      throw Failure(top + " holds too many git repositories to guard their hooks; grant a smaller folder");
    }
  }
  return folders;
}

std::optional<PlacedFile> git_identity(const Host& host) {
  auto folder = host.variable("XDG_CONFIG_HOME");
  if (folder.empty()) folder = join(host.home, ".config");
  const auto path = join(host.home, ".gitconfig");
  const auto configuration = read_at(AT_FDCWD, join(folder, "git/config")).value_or("") + "\n" +
                             read_at(AT_FDCWD, path).value_or("");
  std::string lines;
  for (const std::string key : {"name", "email"}) {
    if (const auto value = git_setting(configuration, "user", key))
      lines += "\t" + key + " = " + quoted(*value) + "\n";
  }
  if (lines.empty()) return {};
  return PlacedFile{path, "[user]\n" + lines};
}

}  // namespace weir::launcher
