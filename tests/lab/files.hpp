#pragma once

#include <string>
#include <string_view>

namespace weir::lab {

std::string read_text(const std::string& path);
// Makes the folders above `path` too.
void write_text(const std::string& path, std::string_view content, unsigned mode = 0644);
bool exists(const std::string& path);

// Bytes that do not repeat, so that a lost, doubled or moved piece shows. The same on every call.
std::string noise(std::size_t size);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// A fresh folder in the lab's scratch space, removed with this object.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return (path_ + '/').append(name); }

  // These two return the full path.
  std::string write(std::string_view name, std::string_view content, unsigned mode = 0644) const;
  std::string make_folder(std::string_view name) const;
  std::string read(std::string_view name) const { return read_text(*this / name); }

 private:
  std::string path_;
};

}  // namespace weir::lab
