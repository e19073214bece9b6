#include "policy/packages/osv_source.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <minizip/unzip.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "base/file.hpp"
#include "base/kernel.hpp"
#include "base/phrases.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "policy/file/cached_result.hpp"
#include "policy/packages/advisories.hpp"

namespace weir::policy {
namespace {

using Lines = std::vector<std::string>;

bool has_ending(std::string_view name, std::string_view ending) {
  return ascii_lower(name).ends_with(ending);
}

// macOS puts a "._" file of its own beside each one that it zips or copies.
bool is_record_file(std::string_view path) {
  return (has_ending(path, ".json") || has_ending(path, ".jsonl")) &&
         !path.substr(path.rfind('/') + 1).starts_with('.');
}

void add_records(const std::string& bytes, const std::string& name, Lines& lines) {
  if (const auto added = Advisories::add_lines(decode_text(bytes, name).value(), lines); !added)
    throw Failure(fmt::format("cannot use {}: {}", printable(name), added.error().message));
}

void add_zip(const std::string& path, Lines& lines) {
  const std::unique_ptr<void, int (*)(unzFile)> zip(unzOpen64(path.c_str()), unzClose);
  const auto require = [&](bool holds) {
    if (!holds) throw Failure(path + " is not a whole zip file; download it again");
  };
  require(zip != nullptr);
  for (int place = unzGoToFirstFile(zip.get()); place != UNZ_END_OF_LIST_OF_FILE;
       place = unzGoToNextFile(zip.get())) {
    unz_file_info64 facts{};
    std::array<char, 4096> name{};
    require(place == UNZ_OK && unzGetCurrentFileInfo64(zip.get(), &facts, name.data(), name.size() - 1,
                                                       nullptr, 0, nullptr, 0) == UNZ_OK);
    if (!is_record_file(name.data())) continue;
    const auto shown = fmt::format("{} in {}", excerpt(name.data()), path);
    if (facts.uncompressed_size > kMaxOsvFileBytes)
      throw Failure(fmt::format("{} is larger than {} bytes", shown, kMaxOsvFileBytes));
    std::string bytes(facts.uncompressed_size, '\0');
    require(unzOpenCurrentFile(zip.get()) == UNZ_OK &&
            unzReadCurrentFile(zip.get(), bytes.data(), static_cast<unsigned>(bytes.size())) ==
                std::ssize(bytes) &&
            unzCloseCurrentFile(zip.get()) == UNZ_OK);
    add_records(bytes, shown, lines);
  }
}

void list_source_files(const std::string& folder, std::vector<std::string>& files) {
  const auto entries = entries_at(AT_FDCWD, folder);
  if (!entries) throw Failure(errno_error("cannot list " + folder).message);
  for (const auto& entry : *entries) {
    auto path = folder + "/" + entry.name;
    if (entry.name.starts_with('.')) continue;
    if (is_record_file(path) || has_ending(path, ".zip")) {
      files.push_back(std::move(path));
    } else if (std::error_code error; is_directory(std::filesystem::symlink_status(path, error))) {
      list_source_files(path, files);
    }
  }
}

}  // namespace

Result<std::string> compiled_osv(const std::string& path) try {
  std::vector<std::string> files;
  if (std::error_code error; std::filesystem::is_directory(path, error)) {
    list_source_files(path, files);
    std::ranges::sort(files);
  } else {
    files = {path};
  }
  const CachedResult cached("osv", path, files, "form 1\n");
  if (auto kept = cached.read(kMaxCompiledOsvBytes)) return std::move(*kept);

  Lines lines;
  for (const auto& file : files) {
    if (has_ending(file, ".zip")) {
      add_zip(file, lines);
    } else {
      add_records(read_file(file, kMaxOsvFileBytes).value(), file, lines);
    }
  }
  auto text = Advisories::compile(std::move(lines));
  if (text.size() > kMaxCompiledOsvBytes)
    return Error{path + " names too many versions; use only its records of malicious packages, MAL-*"};
  cached.keep(text);
  return text;
} catch (const Failure& failure) {
  return Error{failure.what()};
}

}  // namespace weir::policy
