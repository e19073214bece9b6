#pragma once

#include <string>

#include "tests/lab/json.hpp"
#include "tests/lab/origin.hpp"

namespace weir::lab {

// What a code host and the package registries serve, for real clients to fetch. `url` is where the
// client will find this registry's files, without a last slash.
class Registry {
 public:
  // Serves git's smart HTTP and the packages. It accepts every push and upload.
  HttpOrigin::Handler handler() const;

  // At /NAME, which ends in .git, with one commit of these paths and contents on `main`.
  void add_repository(const std::string& name, const Fields& files) const;
  std::string last_subject(const std::string& repository) const;

  // Each has the version 1.0.0.
  void add_python_package(const std::string& name, const std::string& url) const;  // index: /simple/
  void add_npm_package(const std::string& name, const std::string& url) const;
  void add_debian_package(const std::string& name) const;                 // flat, in /debian/
  void add_crate(const std::string& name, const std::string& url) const;  // index: /crates.git

  void add_file(const std::string& path, std::string_view content) const { root_.write(path, content); }

 private:
  std::string serve_git(const Message& request) const;
  std::string serve_file(const Message& request) const;

  TempDir root_;
};

// Flags that let git commit where nobody has configured it.
inline const std::vector<std::string> kGitAuthor = {"-c", "user.name=lab", "-c",
                                                    "user.email=lab@example.com"};

}  // namespace weir::lab
