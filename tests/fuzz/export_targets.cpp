// What `weir log export` reads: records, its checkpoint, its variables and a collector's replies.
#include "app/export/messages.hpp"
#include "base/text.hpp"
#include "logtools/export/checkpoint.hpp"
#include "logtools/export/ocsf.hpp"
#include "logtools/export/otlp.hpp"
#include "proxy/codec/json_reader.hpp"
#include "tests/fuzz/target.hpp"

namespace weir::fuzz {
namespace {

bool export_record_input(std::string_view input) {
  logtools::JsonScanner scanner;
  logtools::Entry entry;
  if (input.find('\n') != npos || !entry.read(input, scanner)) return false;
  logtools::ExportCheckpoint checkpoint;
  const auto& resource = checkpoint.advance_to(entry);
  const auto event = logtools::to_ocsf(entry, resource);
  logtools::OtlpRequest request;
  request.add(entry, resource);
  request.add(entry, resource, event);
  const auto body = request.take();
  require(event.find('\n') == npos && body.find('\n') == npos, "a record stays one line");
  require(proxy::parse_json(body, {.values = body.size()}).has_value(), "a request is valid JSON");
  const auto read = logtools::ExportCheckpoint::parse(checkpoint.to_text());
  require(read && read->has(entry), "whatever a record holds, its checkpoint can be read");
  return true;
}

bool export_checkpoint_input(std::string_view input) {
  const auto checkpoint = logtools::ExportCheckpoint::parse(input);
  if (!checkpoint) return false;
  const auto again = logtools::ExportCheckpoint::parse(checkpoint->to_text());
  require(again && again->to_text() == checkpoint->to_text(), "a checkpoint is read back as it was written");
  return true;
}

bool collector_input(std::string_view input) {
  const auto answer = app::PostAnswer::of_reply(input.size() % 2 == 0 ? 200 : 400, input, input);
  require(answer.text.size() <= app::kMaxCollectorTextBytes, "a collector's words are bounded");
  const auto lines = split(input, '\n');
  const auto found = app::Collector::find(std::string(lines.front()), [&](const std::string& name) {
    return std::string(name.ends_with("HEADERS") && lines.size() > 1 ? lines[1] : "");
  });
  const auto collector = found ? *found : std::nullopt;
  if (!collector) return proxy::parse_json(input).has_value();
  auto head = collector->authority + collector->target;
  for (const auto& [name, value] : collector->headers) head.append(name).append(value);
  require(head.find_first_of("\r\n") == npos, "nothing adds a line to a request's head");
  return true;
}

}  // namespace

std::vector<Target> export_targets() {
  const std::string front = R"({"v":1,"seq":2,"time":"2026-03-14T09:15:02.000000Z","run":"r","event":)";
  return {
      {"export_record",
       export_record_input,
       "logtools/export/(fields|ocsf|otlp)",
       {front +
            R"("request","source":"[::1]:5","decision":"deny","host":"a","method":"GET","path":"/?a","status":403})",
        front + R"("start","machine":"m","labels":{"a":"b"},"command":["curl","-u","a:b"]})",
        front + R"("exec","pid":2,"ppid":1,"path":"/bin/sh","argv":["sh"]})",
        front + R"("file","path":"/a","change":"created"})", front + R"("limit","alert":true})",
        front + R"("end","via":"dns","host":"a","address":"10.0.0.1","error":"e"})"}},
      {"export_checkpoint",
       export_checkpoint_input,
       "logtools/export/checkpoint",
       {R"({"machine":"m","labels":{"a":"b"},"run":"r","seq":4,"exported_from":"/a"})"
        "\n"}},
      {"collector",
       collector_input,
       "app/export/collector",
       {"https://a.example:4318/otlp?x\nAuthorization=Bearer%20a,b=c",
        R"({"message":"m","partialSuccess":{"rejectedLogRecords":"2","errorMessage":"old"}})"}}};
}

}  // namespace weir::fuzz
