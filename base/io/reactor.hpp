#pragma once

// Private to base/io: the only header that includes Asio.

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>

namespace weir::io {

struct Reactor {
  // Descriptors are used by one thread only, so they need no locks; the queue keeps its own.
  boost::asio::io_context context{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};
  boost::asio::steady_timer clock{context};
};

}  // namespace weir::io
