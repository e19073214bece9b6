#include "tests/lab/files.hpp"

#include <fcntl.h>

#include <cstring>
#include <filesystem>

#include "base/fd.hpp"
#include "base/file.hpp"
#include "tests/lab/lab.hpp"
#include "tests/lab/system_call.hpp"

namespace weir::lab {

std::string read_text(const std::string& path) {
  constexpr std::size_t kLargestFile = std::size_t{1} << 30;
  return read_file(path, kLargestFile).value();
}

void write_text(const std::string& path, std::string_view content, unsigned mode) {
  std::filesystem::create_directories(std::filesystem::absolute(path).parent_path());
  const Fd file(
      must(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode), "writing " + path));
  write_all(file.get(), content).value();
}

bool exists(const std::string& path) {
  return ::faccessat(AT_FDCWD, path.c_str(), F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

std::string noise(std::size_t size) {
  std::uint64_t state = 1;
  std::string bytes(size + sizeof state, '\0');
  for (std::size_t at = 0; at < size; at += sizeof state) {
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    std::memcpy(bytes.data() + at, &state, sizeof state);
  }
  bytes.resize(size);
  return bytes;
}

TempDir::TempDir() : path_(scratch_path() + "/XXXXXX") {
  if (::mkdtemp(path_.data()) == nullptr) throw Failure(errno_error("making " + path_).message);
}

TempDir::~TempDir() {
  std::error_code left_for_the_end_of_the_lab;
  std::filesystem::remove_all(path_, left_for_the_end_of_the_lab);
}

std::string TempDir::write(std::string_view name, std::string_view content, unsigned mode) const {
  write_text(*this / name, content, mode);
  return *this / name;
}

std::string TempDir::make_folder(std::string_view name) const {
  std::filesystem::create_directories(*this / name);
  return *this / name;
}

}  // namespace weir::lab
