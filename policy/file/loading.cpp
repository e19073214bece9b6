#include "policy/file/loading.hpp"

#include <fmt/core.h>
#include <openssl/sha.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/phrases.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace weir::policy {

// The EVP interface would first load OpenSSL's providers, which adds a millisecond to every start.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
std::string sha256(std::string_view bytes) {
  SHA256_CTX context;
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256_Init(&context);
  SHA256_Update(&context, bytes.data(), bytes.size());
  SHA256_Final(reinterpret_cast<unsigned char*>(digest.data()), &context);
  return digest;
}
#pragma GCC diagnostic pop

void Loading::add_to_hash(std::string_view bytes) {
  digests += sha256(bytes);
}

std::string expand_home(const yaml::Node& where, std::string_view path) {
  if (path.empty()) where.fail("a path is empty");
  if (!path.starts_with('~')) return std::string(path);
  if (path != "~" && !path.starts_with("~/")) {
    where.fail(
        fmt::format("only \"~/\" is expanded; write \"{}\" in full, or with \"./\" in front", excerpt(path)));
  }
  const char* home = std::getenv("HOME");
  if (home == nullptr || *home != '/') where.fail("\"~\" needs $HOME; set it, or write the path in full");
  return home + std::string(path.substr(1));
}

std::string Loading::name_file(const yaml::Node& where, std::string_view path, bool secret) {
  auto full = expand_home(where, path);
  if (!full.starts_with('/')) {
    while (full.starts_with("./") && !full.starts_with(".//")) full.erase(0, 2);
    std::error_code error;
    // A flag's path starts at the working directory.
    full = std::filesystem::absolute((where.line > 0 ? folder : "") + full, error).string();
    if (error) where.fail("cannot find the working directory: " + error.message());
  }
  auto& files = policy.named_files;
  auto known =
      std::find_if(files.begin(), files.end(), [&](const NamedFile& file) { return file.path == full; });
  if (known == files.end()) known = files.insert(known, {full});
  known->secret |= secret;
  return full;
}

std::vector<std::string> Loading::read_command(const yaml::Node& node) {
  auto words = node.strings();
  if (words.empty() || words[0].empty() ||
      (node.kind == yaml::Node::Kind::scalar && words[0].find(' ') != std::string::npos)) {
    node.fail("a command runs without a shell; write its words as a list, like [gh, auth, token]");
  }
  if (words[0].find('/') != std::string::npos) words[0] = name_file(node, words[0], false);
  return words;
}

std::span<const yaml::Node> short_list(const yaml::Node& node) {
  if (node.children.size() > kMaxShortList) {
    node.fail(fmt::format("\"{}\" has more than {} entries", node.key, kMaxShortList));
  }
  return node.items();
}

Url read_endpoint(const yaml::Node& node) {
  auto url = Url::parse(node.plain_string());
  if (!url || !url->tls) node.fail(fmt::format(R"("{}" must be an https URL without a password)", node.key));
  if (is_metadata(url->host)) node.fail(describe(Reason::metadata));
  return std::move(*url);
}

Duration read_duration(const yaml::Node& node) {
  const auto duration = node.value_of(parse_duration(node.plain_string()));
  if (duration == Duration::zero()) node.fail(fmt::format("\"{}\" must be more than 0", node.key));
  return duration;
}

std::string read_variable_name(const yaml::Node& where, std::string_view name) {
  const auto fits = [](char c) {
    return (ascii_lower(c) >= 'a' && ascii_lower(c) <= 'z') || (c >= '0' && c <= '9') || c == '_';
  };
  // The text is not quoted, as it may be the secret that a shell put in place of $NAME.
  if (name.empty() || name[0] <= '9' || !std::all_of(name.begin(), name.end(), fits)) {
    where.fail(
        "a variable's name is needed here, such as API_TOKEN: letters, digits and \"_\", with no \"$\" or "
        "value");
  }
  return std::string(name);
}

}  // namespace weir::policy
