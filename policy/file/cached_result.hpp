#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weir::policy {

// What takes long to work out from some files, kept in the state folder until one of them changes.
class CachedResult {
 public:
  // There is one result for each `subject` of a `kind`. `facts` is all else that it depends on. Throws a
  // Failure if a file is missing.
  CachedResult(std::string_view kind, std::string_view subject, const std::vector<std::string>& files,
               std::string facts);

  std::optional<std::string> read(std::size_t limit) const;
  // If this fails, the next start only takes longer.
  void keep(std::string_view text) const;

 private:
  std::string path_;  // empty without a state folder
  std::string stamp_;
};

}  // namespace weir::policy
