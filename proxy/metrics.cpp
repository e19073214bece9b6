#include "proxy/metrics.hpp"

#include <fmt/core.h>

#include <map>
#include <mutex>

#include "base/io/deadline.hpp"
#include "base/io/listener.hpp"
#include "base/io/task_set.hpp"
#include "base/thread.hpp"
#include "proxy/http/http1.hpp"
#include "proxy/limits.hpp"

namespace weir::proxy {
namespace {

using audit::Event;

struct Counts {
  std::map<std::tuple<audit::Via, policy::Decision, policy::Reason>, std::uint64_t> decisions;
  std::uint64_t bytes_up = 0;
  std::uint64_t bytes_down = 0;
  std::uint64_t errors = 0;
  std::uint64_t alerts = 0;
  std::uint64_t reloads = 0;
  std::uint64_t failed_reloads = 0;

  void add(const audit::Record& record) {
    if (record.via && record.decision && record.reason)
      ++decisions[{*record.via, *record.decision, *record.reason}];
    if (record.is_alert()) ++alerts;
    if (record.event == Event::reload) ++(record.error.empty() ? reloads : failed_reloads);
    if (record.event != Event::end) return;
    bytes_up += record.bytes_up.value_or(0);
    bytes_down += record.bytes_down.value_or(0);
    if (!record.error.empty()) ++errors;
  }
};

// Prometheus's text format, version 0.0.4.
class Exposition {
 public:
  Exposition& family(std::string_view name, std::string_view help) {
    name_ = name;
    text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help,
                         name.ends_with("_total") ? "counter" : "gauge");
    return *this;
  }
  Exposition& sample(std::uint64_t value, std::string_view labels = {}) {
    text_ += labels.empty() ? fmt::format("{} {}\n", name_, value)
                            : fmt::format("{}{{{}}} {}\n", name_, labels, value);
    return *this;
  }
  const std::string& text() const { return text_; }

 private:
  std::string_view name_;
  std::string text_;
};

struct Page {
  int status = 200;
  std::string_view phrase = "OK";
  std::string text;
};

}  // namespace

class Metrics::State {
 public:
  State(Fd listener, audit::Log& log, std::shared_ptr<const std::atomic<std::size_t>> connections,
        std::shared_ptr<const StoreHealth> store)
      : log_(log), connections_(std::move(connections)), store_(std::move(store)) {
    log.observe([this](const audit::Record& record) {
      const std::lock_guard lock(mutex_);
      counts_.add(record);
    });
    tasks_.add(listen(std::move(listener)));
    thread_ = start_thread([this] { loop_.run(); });
  }

  ~State() {
    loop_.stop();
    thread_.join();
  }

  std::atomic<bool> ready = false;

 private:
  std::string exposition() {
    const bool log_is_writable = log_.available();
    Exposition out;
    const std::lock_guard lock(mutex_);
    out.family("weir_decisions_total", "Decisions on requests, tunnels, redirects and names.");
    for (const auto& [key, count] : counts_.decisions) {
      const auto& [via, decision, reason] = key;
      out.sample(count, fmt::format(R"(via="{}",decision="{}",reason="{}")", to_string(via),
                                    to_string(decision), to_string(reason)));
    }
    out.family("weir_bytes_total", "Bytes of the requests and tunnels that have ended.")
        .sample(counts_.bytes_up, R"(direction="up")")
        .sample(counts_.bytes_down, R"(direction="down")");
    out.family("weir_errors_total", "Requests and tunnels that ended in an error.").sample(counts_.errors);
    out.family("weir_alerts_total",
               "Alerts, such as metadata attempts, misused credentials and limits reached.")
        .sample(counts_.alerts);
    out.family("weir_reloads_total", "Reloads of the policy.")
        .sample(counts_.reloads, R"(result="ok")")
        .sample(counts_.failed_reloads, R"(result="failed")");
    out.family("weir_open_connections", "Connections from clients.").sample(*connections_);
    out.family("weir_log_writable", "1 while the audit log can be written.").sample(log_is_writable ? 1 : 0);
    if (store_) {
      out.family("weir_store_up", "1 while the store can be reached.").sample(store_->is_up ? 1 : 0);
      out.family("weir_store_calls_total", "Calls to the store.").sample(store_->calls);
      out.family("weir_store_errors_total", "Connections to the store that failed or broke.")
          .sample(store_->errors);
      out.family("weir_store_waits_total", "Times that traffic waited for a lease.").sample(store_->waits);
      out.family("weir_store_losses_total", "Times that the store restarted or lost its data.")
          .sample(store_->losses);
    }
    return out.text();
  }

  Page page_for(const HttpRequest& request) {
    if (request.method != "GET" && request.method != "HEAD")
      return {405, "Method Not Allowed", "only GET and HEAD\n"};
    if (request.path() == "/metrics") return {.text = exposition()};
    if (request.path() == "/healthz") return {.text = "ok\n"};
    if (store_ && request.path() == "/readyz/store")
      return store_->is_up ? Page{.text = "ok\n"}
                           : Page{503, "Service Unavailable", "the store cannot be reached\n"};
    if (request.path() != "/readyz") return {404, "Not Found", "there are /metrics, /healthz and /readyz\n"};
    if (!ready) return {503, "Service Unavailable", "starting or draining\n"};
    if (!log_.available()) return {503, "Service Unavailable", "the audit log cannot be written\n"};
    if (store_ && !store_->has_been_read)
      return {503, "Service Unavailable", "the store has not been read yet\n"};
    // All replicas lose the store together. If that made them unready, no traffic at all would flow.
    if (store_ && !store_->is_up)
      return {
          .text =
              "degraded: the store cannot be reached, so budgeted traffic stops when its lease is spent\n"};
    return {.text = "ok\n"};
  }

  io::Task<> answer(Connection& client) {
    const auto size = co_await read_head(client);
    if (!size) co_return;
    Http1Terms terms;
    const auto request = parse_request(client.input().bytes().substr(0, *size), terms);
    Page page{400, "Bad Request", "malformed request\n"};
    if (request) page = page_for(*request);
    client.output().append(fmt::format(
        "HTTP/1.1 {} {}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nAllow: GET, HEAD\r\n"
        "Content-Length: {}\r\nConnection: close\r\n\r\n",
        page.status, page.phrase, page.text.size()));
    if (!request || request->method != "HEAD") client.output().append(page.text);
    co_await close_gently(client);
  }

  io::Task<> serve(io::Socket socket) {
    Connection client(std::move(socket), buffers_);
    io::Deadline deadline(loop_);
    deadline.set(limits::kMetricsTime);
    co_await deadline.run(answer(client));
  }

  io::Task<> listen(Fd listener) {
    io::Socket listening(loop_, std::move(listener));
    std::function<io::Task<>()> accept = [this, &listening] { return accept_from(listening); };
    co_await io::keep_running(loop_, std::move(accept));
  }

  io::Task<> accept_from(io::Socket& listening) {
    for (;;) {
      co_await loop_.end_of_turn();
      auto accepted = co_await io::accept(listening);
      if (tasks_.size() <= limits::kMetricsConnections) tasks_.add(serve(std::move(accepted.socket)));
    }
  }

  audit::Log& log_;
  std::shared_ptr<const std::atomic<std::size_t>> connections_;
  std::shared_ptr<const StoreHealth> store_;
  std::mutex mutex_;
  Counts counts_;
  BufferPool buffers_;
  io::Loop loop_;
  io::TaskSet tasks_;
  std::thread thread_;
};

Metrics::Metrics(Fd listener, audit::Log& log, std::shared_ptr<const std::atomic<std::size_t>> connections,
                 std::shared_ptr<const StoreHealth> store)
    : state_(std::make_unique<State>(std::move(listener), log, std::move(connections), std::move(store))) {}

Metrics::~Metrics() = default;

void Metrics::set_ready(bool ready) {
  state_->ready = ready;
}

}  // namespace weir::proxy
