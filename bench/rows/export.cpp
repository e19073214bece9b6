#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <sstream>

#include "bench/proxies.hpp"
#include "tests/lab/weir.hpp"

namespace weir::bench {
namespace {

// The origin answers 200 to anything, so it also stands for a collector that keeps up.
lab::Words export_command(const Effort& effort, const Proxy& gate, const char* format,
                          const lab::Words& more) {
  using lab::operator+;
  return lab::Words{"taskset",
                    "-c",
                    effort.proxy_core,
                    lab::weir_path(),
                    "log",
                    "export",
                    gate.folder() / "audit.jsonl",
                    "--format",
                    format,
                    "--to",
                    fmt::format("http://{}", kOriginAddress)} +
         more;
}

void measure_export_rate(const Effort& effort, Scene& scene) {
  using lab::operator+;
  const auto gate = scene.weir();
  gate.keep_alive(effort.run);
  const auto records = static_cast<double>(std::ranges::count(gate.folder().read("audit.jsonl"), '\n'));
  const auto entry = [&](const std::string& name, const char* format, const std::string& compression) {
    const auto measure = [&, format, compression] {
      lab::output_of(
          lab::Words{"/usr/bin/time", "-f%U %S %e %M", "-o", gate.folder() / "time"} +
              export_command(effort, gate, format, {}),
          {.env = {"OTEL_EXPORTER_OTLP_COMPRESSION=" + compression}, .limit = std::chrono::minutes(5)});
      double user = 0, system = 0, seconds = 0, peak_kib = 0;
      std::istringstream(gate.folder().read("time")) >> user >> system >> seconds >> peak_kib;
      return Figures{(user + system) * 1e6 / records, records / seconds, peak_kib / 1024};
    };
    return Contestant{name, measure};
  };
  compare(effort.in_at_most(3), {fmt::format("export: {} records to a collector, on one core", records),
                                 {"CPU us/record", "each second", "peak MiB"},
                                 {entry("OTLP", "otlp", "none"), entry("OTLP, gzip", "otlp", "gzip"),
                                  entry("OCSF", "ocsf", "none")},
                                 "A request makes two records."});
}

void measure_export_beside_gate(const Effort& effort, Scene& scene) {
  const auto followed = scene.weir(), alone = scene.weir();
  const lab::Process exporter(export_command(effort, followed, "otlp", {"-f"}));
  const auto with_export = [&] {
    exporter.signal(SIGCONT);
    auto figures = followed.keep_alive(effort.run);
    // Its backlog would otherwise take the core from the other gate.
    exporter.signal(SIGSTOP);
    if (!exporter.running()) throw Failure("the export ended: " + exporter.so_far().err);
    return figures;
  };
  compare(effort, {"export: plain HTTP, keep-alive, 64 connections, 1 KiB",
                   columns_for("request"),
                   {{"weir, with an export", with_export},
                    {"weir, without", [&] { return alone.keep_alive(effort.run); }, 0.9}},
                   "The CPU time is the gate's own. The export shares its core, and so lowers its rate."});
}

}  // namespace

void export_row(const Effort& effort) {
  Scene scene(effort, Traffic::http);
  measure_export_rate(effort, scene);
  measure_export_beside_gate(effort, scene);
}

}  // namespace weir::bench
