#pragma once

#include <fcntl.h>

#include <cerrno>
#include <string>

#include "base/fd.hpp"
#include "base/file.hpp"

namespace weir::cli {

struct KeyFile {
  std::string path;
  std::string content;
};

// Creates both files or neither, and throws Failure. Others may rely on a key that is there already, so
// none is ever replaced.
inline void create_key_files(const KeyFile& secret, const KeyFile& published) {
  const auto create = [](const KeyFile& wanted, mode_t mode) -> Result<> {
    const Fd file(::open(wanted.path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file && errno == EEXIST)
      return Error{wanted.path + " exists, and a key is never overwritten; choose another name"};
    if (!file) return errno_error("cannot create " + wanted.path);
    const auto written = write_all(file.get(), wanted.content);
    if (written) return {};
    ::unlink(wanted.path.c_str());
    return Error{wanted.path + ": " + written.error().message};
  };
  create(secret, 0600).value();
  const auto created = create(published, 0644);
  if (!created) ::unlink(secret.path.c_str());
  created.value();
}

}  // namespace weir::cli
