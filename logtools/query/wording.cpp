#include "logtools/query/wording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "audit/masking.hpp"
#include "audit/time.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "logtools/reader/json_scanner.hpp"

namespace weir::logtools {
namespace {

// Longer than any run, and short enough for Duration.
constexpr std::uint64_t kMaxDurationMs = 1'000'000'000'000;

constexpr std::size_t kShownActions = 3;

std::tm local_date(WallTime time) {
  const auto seconds = WallClock::to_time_t(time);
  std::tm date{};
  ::localtime_r(&seconds, &date);
  return date;
}

std::string destination(const Entry& entry, bool with_port) {
  std::string host(entry.host.empty() ? entry.address : entry.host);
  if (host.empty() || entry.port == 0 || !with_port) return host;
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, entry.port)
                                             : fmt::format("[{}]:{}", host, entry.port);
}

std::string attempt(const Entry& entry) {
  const bool has_request = !entry.method.empty() && entry.method != "CONNECT";
  std::string text(has_request ? entry.method : "");
  append_part(text, " ", destination(entry, !has_request || (entry.port != 80 && entry.port != 443)));
  text += entry.path;
  if (entry.query_bytes > 0) text += fmt::format("?({})", format_size(entry.query_bytes));
  append_part(text, " ", entry.type);
  const auto actions = entry.actions();
  for (std::size_t i = 0; i < std::min(actions.size(), kShownActions); ++i)
    append_part(text, i == 0 ? ": " : ", ", actions[i]);
  if (actions.size() > kShownActions) text += fmt::format(" and {} more", actions.size() - kShownActions);
  return text;
}

std::string duration_of(const Entry& entry) {
  return format_duration(Duration(std::min(entry.duration_ms, kMaxDurationMs)));
}

// What a job's platform calls it, from the claims of its token.
std::string job_in_claims(const Entry& entry) {
  struct Naming {
    std::string_view place, word, job;
  };
  static constexpr std::array kNamings = {Naming{"kubernetes.io.namespace", "pod", "kubernetes.io.pod.name"},
                                          Naming{"repository", "run", "run_id"},
                                          Naming{"project_path", "job", "job_id"}};
  const auto json = entry.member("claims");
  JsonScanner claims;
  if (!claims.scan(json)) return {};
  for (const auto& naming : kNamings) {
    const auto *place = claims.find(naming.place), *job = claims.find(naming.job);
    if (place != nullptr && job != nullptr)
      return fmt::format("{} {} of {}", naming.word, job->value, place->value);
  }
  const auto* subject = claims.find("sub");
  return subject != nullptr ? "subject " + std::string(subject->value) : "";
}

std::string judgement(const Entry& entry) {
  std::string text(entry.decision == "allow" && entry.reason == "rule" ? "" : entry.reason);
  append_part(text, ": ", entry.detail);
  if (entry.detail.find(entry.rule) == std::string_view::npos)
    append_part(text, "; ", "rule " + std::string(entry.rule));
  if (!entry.model.empty()) append_part(text, "; ", "model " + std::string(entry.model));
  if (!entry.credential.empty()) append_part(text, "; ", "credential " + std::string(entry.credential));
  if (!entry.token_id.empty()) {
    append_part(text, "; ", job_in_claims(entry));
    append_part(text, "; ", "token " + std::string(entry.token_id));
  }
  if (!entry.hint.empty()) append_part(text, "; ", "to allow it: " + std::string(entry.hint));
  if (entry.count > 1) text += fmt::format(" ({} times)", with_commas(entry.count));
  return text;
}

std::string transfer(const Entry& entry) {
  std::string text = entry.status != 0 ? std::to_string(entry.status) : "";
  if (entry.bytes_up != 0 || entry.bytes_down != 0) {
    append_part(text, ", ",
                fmt::format("{} up, {} down", format_size(entry.bytes_up), format_size(entry.bytes_down)));
  }
  if (entry.tokens_in != 0 || entry.tokens_out != 0) {
    append_part(
        text, ", ",
        fmt::format("{} in, {} out", counted(entry.tokens_in, "token"), with_commas(entry.tokens_out)));
  }
  if (entry.duration_ms != 0) append_part(text, ", ", duration_of(entry));
  return text;
}

// "exit code 0", if the record has that member.
std::string labelled(const Entry& entry, std::string_view label, std::string_view member) {
  const auto value = entry.member(member);
  return value.empty() ? value : fmt::format("{} {}", label, value);
}

// "approve example.com:443", "allow example.com" or "quarantine build".
std::string control_action(const Entry& entry) {
  auto text = entry.member("action");
  if (is_about_a_question(entry)) return text + " " + attempt(entry);
  append_part(text, " ", entry.rule);
  append_part(text, entry.rule.empty() ? " " : " for ",
              entry.token_id.empty() ? entry.client : entry.token_id);
  return text;
}

}  // namespace

std::string_view program_name(const Entry& entry) {
  return entry.program.substr(entry.program.rfind('/') + 1);
}

std::string_view source_address(const Entry& entry) {
  const auto address = entry.source.substr(0, entry.source.rfind(':'));
  return address.starts_with('[') ? address.substr(1, address.size() - 2) : address;
}

bool is_about_a_question(const Entry& entry) {
  return entry.kind == audit::Event::question || (entry.kind == audit::Event::control && !entry.host.empty());
}

std::string answer_in(const Entry& entry) {
  std::string text(entry.member("action") == "settle" ? "decided by the rules" : entry.reason);
  const auto scope = entry.member("for");
  append_part(text, " ", scope == "run" ? "for this run" : scope);
  append_part(text, ": ", entry.rule);
  return text;
}

std::string_view git_repository_in(std::string_view path) {
  path = path.substr(0, path.find('?'));
  path = path.substr(0, path.rfind(path.ends_with("/info/refs") ? "/info/" : "/"));
  // One git rule stands for both spellings.
  return path.ends_with(".git") ? path.substr(0, path.rfind('.')) : path;
}

std::string who(const Entry& entry) {
  // Its `client` is the one that it was done to.
  if (entry.kind == audit::Event::control) {
    if (auto user = entry.member("user"); !user.empty()) return user;
    const auto action = entry.member("action");
    return action == "expire" || action == "settle" || action == "recall" ? "weir" : "the operator";
  }
  std::string text(entry.client);
  append_part(text, " ", program_name(entry));
  if (entry.pid != 0) text += fmt::format("[{}]", entry.pid);
  return text.empty() ? std::string(source_address(entry)) : text;
}

std::string what(const Entry& entry) {
  if (entry.kind == audit::Event::start) {
    const auto command = command_in(entry, "command");
    return command.empty() ? "weir serve" : command;
  }
  if (entry.kind == audit::Event::sign)
    return entry.host.empty() ? "ssh agent" : entry.member("ssh_user") + "@" + attempt(entry);
  if (entry.kind == audit::Event::exec) return command_in(entry, "argv");
  if (entry.kind == audit::Event::redirect && !entry.location.empty())
    return "to " + std::string(entry.location);
  if (entry.kind == audit::Event::control) return control_action(entry);
  if (entry.kind == audit::Event::reload)
    return entry.error.empty() ? "new policy in force" : "old policy kept";
  if (entry.kind == audit::Event::canary) return std::string(entry.path);
  if (entry.kind == audit::Event::withheld)
    return std::string(entry.package).append("@").append(entry.version);
  if (entry.kind == audit::Event::limit) return entry.member("limit");
  if (entry.kind == audit::Event::exit) return labelled(entry, "exit code", "exit_code");
  return attempt(entry);
}

std::string outcome(const Entry& entry) {
  std::string text = entry.decision.empty() ? transfer(entry) : judgement(entry);
  if (entry.kind == audit::Event::start) {
    text = "run " + std::string(entry.run);
    append_part(text, ", ", labelled(entry, "mode", "mode"));
  }
  if (is_about_a_question(entry)) {
    text = labelled(entry, "question", "question");
    if (entry.kind == audit::Event::control) append_part(text, ", ", answer_in(entry));
    if (!entry.credential.empty()) append_part(text, "; ", "credential " + std::string(entry.credential));
  }
  if (const auto ttl =
          entry.kind == audit::Event::control ? parse_decimal(entry.member("ttl_ms")) : std::nullopt)
    text = "for " + format_duration(Duration(std::min(*ttl, kMaxDurationMs)));
  if (entry.kind == audit::Event::file) {
    append_part(text, ", ", entry.member("change"));
    if (entry.member("staged") == "true") text += ", staged";
    append_part(text, "; ", labelled(entry, "would run on the host:", "runs_on_host"));
  }
  if (entry.decision.empty()) append_part(text, "; ", entry.detail);
  append_part(text, "; ", entry.error);
  if (entry.kind == audit::Event::gap) {
    append_part(text, "; ", labelled(entry, "attempts refused:", "refused"));
    append_part(text, "; ", labelled(entry, "records lost:", "lost"));
  }
  if (entry.kind == audit::Event::checkpoint)
    append_part(text, "; ", labelled(entry, "signed by key", "key"));
  return text;
}

std::string command_in(const Entry& entry, std::string_view member) {
  return command_line(audit::mask_arguments(entry.words(member)));
}

std::string command_line(const std::vector<std::string>& words) {
  std::string line;
  for (const auto& word : words) {
    if (!word.empty() && word.find_first_of(" \t\n'\"\\$`|&;<>()*?[]{}#~!") == std::string::npos) {
      append_part(line, " ", word);
      continue;
    }
    append_part(line, " ", "'");
    for (const char c : word) c == '\'' ? line += R"('\'')" : line += c;
    line += '\'';
  }
  return line;
}

std::string with_commas(std::uint64_t number) {
  return number < 1000 ? std::to_string(number)
                       : fmt::format("{},{:03}", with_commas(number / 1000), number % 1000);
}

std::string counted(std::uint64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(number), noun, number == 1 ? "" : "s");
}

void append_part(std::string& text, std::string_view separator, std::string_view part) {
  if (!text.empty() && !part.empty()) text += separator;
  text += part;
}

std::string format_time(WallTime time, Zone zone, std::size_t size) {
  if (zone == Zone::local) time += std::chrono::seconds(local_date(time).tm_gmtoff);
  std::string text(audit::Timestamp(time).text().substr(0, size));
  std::ranges::replace(text, 'T', ' ');
  return text;
}

std::string zone_name(Zone zone) {
  return zone == Zone::utc ? "UTC" : local_date(WallClock::now()).tm_zone;
}

}  // namespace weir::logtools
