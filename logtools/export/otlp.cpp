#include "logtools/export/otlp.hpp"

#include <fmt/core.h>

#include <array>
#include <chrono>
#include <utility>

#include "logtools/query/wording.hpp"

namespace weir::logtools {
namespace {

// The members for which OpenTelemetry's semantic conventions have a name. Any other is weir.MEMBER.
constexpr auto kConventionalNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"port", "server.port"},
    {"address", "network.peer.address"},
    {"method", "http.request.method"},
    {"status", "http.response.status_code"},
    {"pid", "process.pid"},
    {"ppid", "process.parent_pid"},
    {"program", "process.executable.name"},
    {"argv", "process.command_args"},
    {"model", "gen_ai.request.model"},
    {"tokens_in", "gen_ai.usage.input_tokens"},
    {"tokens_out", "gen_ai.usage.output_tokens"},
});

std::string attribute_name(const Entry& entry, std::string_view member) {
  if (member == "host") return entry.via == "dns" ? "dns.question.name" : "server.address";
  if (member == "path" && entry.kind == audit::Event::exec) return "process.executable.path";
  if (member == "path") return entry.host.empty() ? "file.path" : "url.path";
  for (const auto& [ours, theirs] : kConventionalNames) {
    if (ours == member) return std::string(theirs);
  }
  return std::string("weir.").append(member);
}

std::string any_value(const JsonScanner::Member& value, int depth = 0);

void add_key_value(std::string& list, const JsonScanner::Member& member, int depth = 0) {
  append_part(list, ",",
              JsonObject().member({"key", member.name, true}).json("value", any_value(member, depth)).str());
}

std::string any_value(const JsonScanner::Member& value, int depth) {
  const auto json = value.is_string ? std::string_view() : value.value;
  if (json == "true" || json == "false") return fmt::format(R"({{"boolValue":{}}})", json);
  // A 64-bit number is a string in this encoding.
  if (parse_int64(json)) return fmt::format(R"({{"intValue":"{}"}})", json);
  JsonScanner scanner;
  if (json.empty() || depth >= kMaxOtlpDepth || !scanner.scan(json))
    return JsonObject().member({"stringValue", value.value, true}).str();
  const bool is_array = json.starts_with('[');
  std::string values;
  for (const auto& member : scanner.members())
    is_array ? append_part(values, ",", any_value(member, depth + 1))
             : add_key_value(values, member, depth + 1);
  return fmt::format(R"({{"{}":{{"values":[{}]}}}})", is_array ? "arrayValue" : "kvlistValue", values);
}

std::pair<int, std::string_view> otlp_severity(const Entry& entry) {
  if (entry.alert) return {17, "ERROR"};
  const bool is_refused = !entry.decision.empty() && entry.decision != "allow" && !entry.quiet;
  if (is_refused || !entry.error.empty()) return {13, "WARN"};
  return {9, "INFO"};
}

}  // namespace

void OtlpRequest::add(const Entry& entry, const Resource& resource) {
  RecordFields fields(entry);
  std::string attributes;
  if (const auto port = source_port(entry)) {
    fields.take_text("source");
    add_key_value(attributes, {"client.address", source_address(entry), true});
    add_key_value(attributes, {"client.port", std::to_string(*port)});
  }
  for (auto member : fields.rest()) {
    const auto name = attribute_name(entry, member.name);
    if (const auto mark = member.value.find('?');
        name == "url.path" && member.is_string && mark != name.npos) {
      add_key_value(attributes, {"url.query", member.value.substr(mark + 1), true});
      member.value = member.value.substr(0, mark);
    }
    add_key_value(attributes, {name, member.value, member.is_string});
  }
  add_record(entry, resource, any_value({"", record_message(entry), true}), std::move(attributes));
}

void OtlpRequest::add(const Entry& entry, const Resource& resource, std::string_view object) {
  add_record(entry, resource, any_value({"", object}), "");
}

void OtlpRequest::add_record(const Entry& entry, const Resource& resource, std::string_view body,
                             std::string attributes) {
  add_key_value(attributes, {"log.record.uid", record_uid(entry), true});
  const auto [severity, severity_name] = otlp_severity(entry);
  const auto nanoseconds = [](WallTime time) {
    return std::to_string(std::chrono::nanoseconds(time.time_since_epoch()).count());
  };
  const auto record = JsonObject()
                          .text("timeUnixNano", nanoseconds(time_of_event(entry)))
                          .text("observedTimeUnixNano", nanoseconds(entry.when))
                          .number("severityNumber", severity)
                          .text("severityText", severity_name)
                          .text("eventName", std::string("weir.").append(entry.event))
                          .json("body", body)
                          .json("attributes", "[" + attributes + "]")
                          .str();
  const auto [records, is_new] = records_.try_emplace(resource);
  append_part(records->second, ",", record);
  bytes_ += record.size();
  if (!is_new) return;
  for (const auto& [name, value] : resource) bytes_ += name.size() + value.size();
}

std::string OtlpRequest::take() {
  std::string groups;
  for (const auto& [resource, records] : std::exchange(records_, {})) {
    std::string attributes;
    for (const auto& [name, value] : resource) add_key_value(attributes, {name, value, true});
    append_part(groups, ",",
                fmt::format(R"({{"resource":{{"attributes":[{}]}},)"
                            R"("scopeLogs":[{{"scope":{{"name":"weir"}},"logRecords":[{}]}}]}})",
                            attributes, records));
  }
  bytes_ = 0;
  return R"({"resourceLogs":[)" + groups + "]}";
}

}  // namespace weir::logtools
