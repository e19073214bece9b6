#include "logtools/export/ocsf.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <span>

#include "base/ip_address.hpp"
#include "base/text.hpp"
#include "logtools/query/wording.hpp"

namespace weir::logtools {
namespace {

constexpr std::string_view kOcsfVersion = "1.4.0";

// A value of one of the schema's enumerations, and its caption.
struct Caption {
  int id;
  std::string_view name;
};

constexpr int kOtherId = 99;
constexpr auto kHttpActivities = std::to_array<Caption>({{1, "Connect"},
                                                         {2, "Delete"},
                                                         {3, "Get"},
                                                         {4, "Head"},
                                                         {5, "Options"},
                                                         {6, "Post"},
                                                         {7, "Put"},
                                                         {8, "Trace"}});

class OcsfEvent {
 public:
  OcsfEvent(const Entry& entry, const Resource& resource) : entry_(entry), resource_(resource), in_(entry) {}

  std::string write() {
    add_class();
    add_outcome();
    add_actor();
    const auto since_epoch = time_of_event(entry_).time_since_epoch();
    out_.number("time", std::chrono::duration_cast<Duration>(since_epoch).count())
        .text("message", record_message(entry_))
        .number("count", in_.take_number("count"))
        .number("duration", in_.take_number("duration_ms"));
    add_metadata();
    JsonObject unmapped;
    for (const auto& member : in_.rest()) unmapped.member(member);
    return out_.object("unmapped", unmapped).str();
  }

 private:
  using Event = audit::Event;

  void classify(Caption its_class, Caption activity) {
    out_.number("category_uid", its_class.id / 1000)
        .number("class_uid", its_class.id)
        .text("class_name", its_class.name)
        .number("activity_id", activity.id)
        .text("activity_name", activity.name)
        .number("type_uid", its_class.id * 100 + activity.id);
  }

  void add_class() {
    const auto is = [&](auto... kinds) { return ((entry_.kind == kinds) || ...); };
    const bool has_endpoint = !entry_.host.empty() || !entry_.source.empty();
    if (has_endpoint &&
        is(Event::dns, Event::connect, Event::request, Event::redirect, Event::progress, Event::end)) {
      add_traffic();
    } else if (is(Event::exec) && entry_.pid != 0) {
      add_process();
    } else if (is(Event::file) && !entry_.path.empty()) {
      add_file();
    } else if (entry_.alert) {
      classify({2004, "Detection Finding"}, {1, "Create"});
      const auto title = entry_.reason.empty() ? entry_.event : entry_.reason;
      out_.object("finding_info", JsonObject().text("uid", record_uid(entry_)).text("title", title));
    } else if (is(Event::start, Event::exit)) {
      classify({6002, "Application Lifecycle"}, is(Event::start) ? Caption{3, "Start"} : Caption{4, "Stop"});
      out_.object("app", product());
    } else {
      classify({0, "Base Event"}, {kOtherId, entry_.event});
    }
  }

  void add_traffic() {
    const bool is_end = entry_.kind == Event::end;
    const bool is_name = entry_.via == "dns" && !entry_.host.empty();
    const bool is_request = entry_.kind == Event::request || entry_.kind == Event::redirect;
    if (is_name) {
      classify({4003, "DNS Activity"}, is_end ? Caption{2, "Response"} : Caption{1, "Query"});
      out_.object("query", JsonObject().text("hostname", entry_.host).text("type", in_.take_text("type")));
    } else if (is_request ? !entry_.path.empty() : is_end && entry_.status != 0) {
      add_http();
    } else {
      classify({4001, "Network Activity"}, entry_.is_denial()               ? Caption{5, "Refuse"}
                                           : entry_.kind == Event::progress ? Caption{6, "Traffic"}
                                           : !is_end                        ? Caption{1, "Open"}
                                           : entry_.error.empty()           ? Caption{2, "Close"}
                                                                            : Caption{4, "Fail"});
    }
    add_endpoints(is_name && !entry_.source.empty());
    out_.object("traffic", JsonObject()
                               .number("bytes_out", in_.take_number("bytes_up"))
                               .number("bytes_in", in_.take_number("bytes_down")));
  }

  void add_http() {
    const auto* known = std::ranges::find_if(
        kHttpActivities, [&](const Caption& one) { return equals_ignoring_case(one.name, entry_.method); });
    const bool is_known = known != kHttpActivities.end();
    // Only the decision names the method, and not its `end`.
    classify({4002, "HTTP Activity"},
             is_known ? *known : Caption{kOtherId, entry_.method.empty() ? entry_.event : entry_.method});
    JsonObject url;
    if (const auto target = in_.take_text("path"); !target.empty()) {
      const auto mark = std::min(target.find('?'), target.size());
      url.text("hostname", entry_.host)
          .text("path", mark == 0 ? "/" : target.substr(0, mark))
          .text("query_string", target.substr(std::min(mark + 1, target.size())));
    }
    JsonObject request;
    if (is_known && std::ranges::none_of(entry_.method, [](char c) { return c >= 'a'; }))
      request.text("http_method", in_.take_text("method"));
    out_.object("http_request", request.object("url", url))
        .object("http_response", JsonObject().number("code", in_.take_number("status")));
  }

  // The destination of a DNS query would be the resolver, and not the name that it asks for.
  void add_endpoints(bool source_only) {
    if (IpAddress::parse(source_address(entry_))) {
      in_.take_text("source");
      out_.object("src_endpoint",
                  JsonObject().text("ip", source_address(entry_)).number("port", source_port(entry_)));
    }
    const auto host = in_.take_text("host");
    if (source_only) return;
    const bool is_address = IpAddress::parse(host).has_value();
    const auto address = IpAddress::parse(entry_.address) ? in_.take_text("address") : is_address ? host : "";
    if (host.empty() && address.empty()) return;
    out_.object("dst_endpoint", JsonObject()
                                    .text("hostname", is_address ? "" : host)
                                    .text("ip", address)
                                    .number("port", in_.take_number("port")));
  }

  JsonObject take_file() {
    const auto path = in_.take_text("path");
    if (path.empty()) return {};
    const auto name = path.substr(path.rfind('/') + 1);
    return JsonObject().text("name", name.empty() ? path : name).text("path", path).number("type_id", 0);
  }

  void add_process() {
    classify({1007, "Process Activity"}, {1, "Launch"});
    const auto parent = JsonObject().number("pid", in_.take_number("ppid"));
    out_.object("process", JsonObject()
                               .number("pid", in_.take_number("pid"))
                               .text("name", in_.take_text("program"))
                               .text("cmd_line", command_in(entry_, "argv"))
                               .object("file", take_file())
                               .object("parent_process", parent));
    actor_.object("process", parent);
  }

  void add_file() {
    const auto change = in_.take_text("change");
    classify({1001, "File System Activity"}, change == "created"   ? Caption{1, "Create"}
                                             : change == "deleted" ? Caption{4, "Delete"}
                                                                   : Caption{3, "Update"});
    out_.object("file", take_file());
  }

  void add_outcome() {
    const bool is_refused = !entry_.decision.empty() && entry_.decision != "allow";
    const auto severity = entry_.alert                  ? Caption{4, "High"}
                          : is_refused && !entry_.quiet ? Caption{2, "Low"}
                                                        : Caption{1, "Informational"};
    out_.number("severity_id", severity.id).text("severity", severity.name);
    if (entry_.alert) out_.json("is_alert", "true");
    if (!entry_.decision.empty()) {
      const auto action = entry_.is_denial() ? Caption{2, "Denied"} : Caption{1, "Allowed"};
      const auto disposition = entry_.is_denial() ? Caption{2, "Blocked"}
                               : is_refused       ? Caption{15, "Detected"}
                                                  : Caption{1, "Allowed"};
      out_.number("action_id", action.id).text("action", action.name);
      out_.number("disposition_id", disposition.id).text("disposition", disposition.name);
    }
    const auto detail = in_.take_text(entry_.error.empty() ? "detail" : "error");
    out_.text("status_code", in_.take_text("reason"))
        .text("status_detail", detail)
        .object("firewall_rule", JsonObject().text("name", in_.take_text("rule")));
  }

  void add_actor() {
    // The `client` of a `control` record is the one that it was done to.
    const auto user = in_.take_text(entry_.kind == Event::control ? "user" : "client");
    JsonObject account;
    account.text("name", user);
    if (!user.empty() && entry_.kind != Event::control)
      account.text("credential_uid", in_.take_text("token_id"));
    if (const auto pid = in_.take_number("pid"))
      actor_.object("process", JsonObject().number("pid", pid).text("name", in_.take_text("program")));
    actor_.object("user", account).object("session", JsonObject().text("uid", in_.take_text("run")));
    out_.object("actor", actor_);
  }

  std::string_view attribute(const std::string& name) const {
    const auto found = resource_.find(name);
    return found == resource_.end() ? std::string_view() : found->second;
  }

  JsonObject product() const {
    return JsonObject()
        .text("name", "weir")
        .text("vendor_name", "weir")
        .text("version", attribute("service.version"));
  }

  void add_metadata() {
    std::string tags;
    for (const auto& [name, value] : resource_) {
      if (name.starts_with("service.") || name == "host.name") continue;
      append_part(tags, ",", JsonObject().text("name", name).member({"value", value, true}).str());
    }
    const auto id = in_.take_number("id");
    const auto machine = attribute("host.name");
    out_.object("device", JsonObject()
                              .number("type_id", 0)
                              .text("hostname", machine)
                              .text("name", machine.empty() ? "unknown" : ""))
        .object("metadata", JsonObject()
                                .text("version", kOcsfVersion)
                                .object("product", product())
                                .json("profiles", R"(["host","security_control"])")
                                .text("uid", record_uid(entry_))
                                .text("correlation_uid", id ? fmt::format("{}/{}", entry_.run, *id) : "")
                                .number("sequence", in_.take_number("seq"))
                                .text("event_code", in_.take_text("event"))
                                .text("original_time", entry_.time)
                                .json("tags", tags.empty() ? "" : "[" + tags + "]"));
  }

  const Entry& entry_;
  const Resource& resource_;
  RecordFields in_;
  JsonObject out_, actor_;
};

}  // namespace

std::string to_ocsf(const Entry& entry, const Resource& resource) {
  return OcsfEvent(entry, resource).write();
}

}  // namespace weir::logtools
