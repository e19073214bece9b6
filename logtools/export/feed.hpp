#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/result.hpp"
#include "logtools/export/checkpoint.hpp"

namespace weir::logtools {

struct FeedOptions {
  std::vector<std::string> names;  // as for find_sources
  bool follow = false;
  // How often a folder that is followed is searched for new logs.
  Duration search_interval{2000};
  // It sees the records that were exported earlier too, which may say what labels a run has.
  std::function<bool(const Entry&)> passes = [](const Entry&) { return true; };
  // The checkpoint includes the record by then. It may take as long as it likes: the log is the queue.
  std::function<void(const Entry&, const Resource&)> visit;
  // Records were gone before their turn. The entry is a `gap` record that says so.
  std::function<void(const Entry&, const Resource&)> on_loss;
  // Called again and again while there is nothing to read. After false, the feed ends with what has
  // been written by then.
  std::function<bool()> on_idle;
};

// Gives each record that the checkpoint lacks, once, and those of one log in their order.
Result<> feed_records(const FeedOptions& options, ExportCheckpoint& checkpoint);

}  // namespace weir::logtools
