#include "launcher/files/walk.hpp"

#include <dirent.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>

#include "base/kernel.hpp"
#include "launcher/files/path.hpp"

namespace weir::launcher {
namespace {

constexpr std::uint64_t kBlockBytes = 512;
// On average. A box can make each path 32 KiB long, at no cost to itself.
constexpr std::size_t kPathBytesPerEntry = 256;
// Each can hold kMaxTreeDepth folders open, and a process may have as few as 1,024 descriptors.
constexpr unsigned kMostWalkThreads = 4;
constexpr std::size_t kEntriesWorthThreads = 500;

void set_stamp(TreeNode& node, const struct stat& status) {
  const auto sharers = S_ISDIR(status.st_mode) ? 1 : std::max<std::uint64_t>(status.st_nlink, 1);
  node.stamp = Stamp::of(status);
  node.is_stamped = true;
  node.disk_bytes = static_cast<std::uint64_t>(status.st_blocks) * kBlockBytes / sharers;
}

void take_stamp(TreeNode& node, int parent, const std::string& name) {
  if (const auto status = status_at(parent, name)) return set_stamp(node, *status);
  node.stamp = {};
  node.is_unseen = errno != ENOENT;
}

class TreeWalk {
 public:
  TreeWalk(const WalkOptions& options, unsigned threads) : options_(options), threads_(threads) {}

  TreeNode run(const std::string& top) {
    TreeNode node{.name = top};
    waiting_.push_back({&node, options_.earlier});
    work();
    for (auto& helper : helpers_) helper.join();
    node.name.clear();
    return node;
  }

  bool was_cut_by_chance() const { return !helpers_.empty() && is_full(); }

 private:
  struct Folder {
    TreeNode* node = nullptr;
    const TreeNode* earlier = nullptr;
    std::shared_ptr<const Fd> parent;  // none for the top
    std::string path;
    std::size_t depth = 0;
  };

  void work() {
    std::vector<Folder> inner;
    std::unique_lock lock(mutex_);
    for (;;) {
      changed_.wait(lock, [this] { return !waiting_.empty() || busy_ == 0; });
      if (waiting_.empty()) return;
      if (threads_ > 1 && entries_ > kEntriesWorthThreads) start_helpers();
      auto folder = std::move(waiting_.back());
      waiting_.pop_back();
      ++busy_;
      lock.unlock();
      visit(std::move(folder), inner);
      lock.lock();
      --busy_;
      for (; !inner.empty(); inner.pop_back()) waiting_.push_back(std::move(inner.back()));
      changed_.notify_all();
    }
  }

  void start_helpers() try {
    for (; threads_ > 1; --threads_) helpers_.emplace_back([this] { work(); });
  } catch (const std::system_error&) {
    threads_ = 1;  // the user may start no more, which only costs time
  }

  void visit(Folder folder, std::vector<Folder>& inner) {
    auto& node = *folder.node;
    const int parent = folder.parent ? folder.parent->get() : options_.from;
    // O_PATH is quicker, and will do for most folders that have been listed before.
    const int access = folder.earlier != nullptr ? O_PATH : O_RDONLY;
    const auto opened =
        std::make_shared<const Fd>(open_at(parent, node.name, access | O_DIRECTORY | O_NOFOLLOW));
    // By way of ".", which fails in a folder that can be listed but not entered.
    const auto status = *opened ? status_at(opened->get(), ".") : std::nullopt;
    ++entries_;
    if (!status) {
      take_stamp(node, parent, node.name);
      node.is_unseen = node.is_unseen || S_ISDIR(node.stamp.mode);
      return;
    }
    folder.parent.reset();
    set_stamp(node, *status);
    node.device = status->st_dev;
    const auto changed_ns = nanoseconds_of(status->st_ctim);
    node.is_unseen = folder.depth >= kMaxTreeDepth || is_full() || !list(folder, *opened, changed_ns);
    if (!node.is_unseen && changed_ns < options_.now_ns) node.listed_ns = changed_ns;

    const bool stamps_files = entries_ + node.children.size() <= options_.max_stamps;
    const auto folders_before = inner.size();
    for (auto& child : node.children) {
      if (!S_ISDIR(child.stamp.mode) && (stamps_files || child.stamp.mode == 0))
        take_stamp(child, opened->get(), child.name);
      if (!S_ISDIR(child.stamp.mode)) continue;
      inner.push_back({&child, folder.earlier != nullptr ? folder.earlier->child(child.name) : nullptr,
                       opened, join(folder.path, child.name), folder.depth + 1});
    }
    entries_ += node.children.size() - (inner.size() - folders_before);
  }

  // False if names are missing.
  bool list(const Folder& folder, const Fd& opened, std::uint64_t changed_ns) {
    const auto* earlier = folder.earlier;
    std::optional<std::vector<FolderEntry>> entries;
    if (earlier != nullptr && earlier->is_same_folder(*folder.node) && earlier->listed_ns != 0 &&
        earlier->listed_ns == changed_ns) {
      entries.emplace().reserve(earlier->children.size());
      for (const auto& child : earlier->children)
        entries->push_back({child.name, static_cast<unsigned char>(IFTODT(child.stamp.mode))});
    } else {
      entries = earlier != nullptr ? entries_at(opened.get(), "", options_.max_entries)
                                   : entries_in(opened, options_.max_entries);
      if (!entries) return false;
      std::ranges::sort(*entries, {}, &FolderEntry::name);
    }

    auto& children = folder.node->children;
    children.reserve(entries->size());
    const std::size_t spent = path_bytes_;
    std::size_t bytes = 0;
    bool is_whole = true;
    for (auto& [name, type] : *entries) {
      if (options_.skips && options_.skips(join(folder.path, name))) continue;
      is_whole = (spent + bytes) / kPathBytesPerEntry < options_.max_entries;
      if (!is_whole) break;
      bytes += folder.path.size() + 1 + name.size();
      children.push_back({std::move(name), {static_cast<std::uint64_t>(DTTOIF(type))}});
    }
    path_bytes_ += bytes;
    return is_whole;
  }

  bool is_full() const {
    return std::max<std::size_t>(entries_, path_bytes_ / kPathBytesPerEntry) >= options_.max_entries;
  }

  const WalkOptions& options_;
  std::atomic<std::size_t> entries_ = 0, path_bytes_ = 0;
  std::mutex mutex_;  // for all that follows
  std::condition_variable changed_;
  std::vector<Folder> waiting_;  // the last is next, so that few folders are open at a time
  std::size_t busy_ = 0;
  unsigned threads_;
  std::vector<std::thread> helpers_;
};

void flatten_into(Tree& tree, const TreeNode& node, const TreeNode* other, std::string& path) {
  if (node.is_unseen) tree.unseen.push_back(path);
  tree.disk_bytes += node.disk_bytes;
  if (node.stamp.mode != 0 && (other == nullptr || other->stamp != node.stamp))
    tree.entries.emplace_hint(tree.entries.end(), path, node.stamp);
  const auto length = path.size();
  for (std::size_t index = 0; index < node.children.size(); ++index) {
    const auto& child = node.children[index];
    path.append(length > 0 ? "/" : "").append(child.name);
    flatten_into(tree, child, other != nullptr ? other->child(child.name, index) : nullptr, path);
    path.resize(length);
  }
}

void find_paths_below(const TreeNode& node, bool (*wanted)(const TreeNode&), const std::string& path,
                      std::vector<std::string>& found) {
  for (const auto& child : node.children) {
    if (wanted(child)) found.push_back(join(path, child.name));
    if (!child.children.empty()) find_paths_below(child, wanted, join(path, child.name), found);
  }
}

}  // namespace

const TreeNode* TreeNode::child(std::string_view wanted, std::size_t likely_index) const {
  if (likely_index < children.size() && children[likely_index].name == wanted) return &children[likely_index];
  const auto found = std::ranges::lower_bound(children, wanted, std::less<>(), &TreeNode::name);
  return found != children.end() && found->name == wanted ? &*found : nullptr;
}

bool TreeNode::is_same_folder(const TreeNode& other) const {
  return S_ISDIR(stamp.mode) && S_ISDIR(other.stamp.mode) && stamp.inode == other.stamp.inode &&
         device == other.device;
}

std::uint64_t nanoseconds_of(const timespec& time) {
  return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<std::uint64_t>(time.tv_nsec);
}

TreeNode walk_tree(const std::string& top, const WalkOptions& options) {
  TreeWalk walk(options, std::min(std::thread::hardware_concurrency(), kMostWalkThreads));
  auto node = walk.run(top);
  if (!walk.was_cut_by_chance()) return node;
  // Two walks of a tree that is too large must leave out the same folders.
  node = {};
  return TreeWalk(options, 1).run(top);
}

Tree flatten(const TreeNode& top, const TreeNode* other) {
  Tree tree;
  std::string path;
  flatten_into(tree, top, other, path);
  return tree;
}

std::vector<std::string> find_paths(const TreeNode& top, bool (*wanted)(const TreeNode&)) {
  std::vector<std::string> found(wanted(top) ? 1 : 0);
  find_paths_below(top, wanted, "", found);
  return found;
}

}  // namespace weir::launcher
