#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace weir {

// Why something failed, in words for the user: the cause and, where there is one, the cure.
struct Error {
  std::string message;
  int code = 0;  // errno, where the kernel gave the reason
};

// "`step`: No such file or directory", from the current errno.
Error errno_error(std::string_view step);

// Thrown at start-up only. main() prints it and exits with the command's failure code.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A value or an Error, shaped like C++23's std::expected. value() throws the error as a Failure.
// boost::system::result cannot return a string beside an error that is made from one.
template <class T = void>
class Result;

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : error_(std::move(error)) {}

  bool has_value() const { return !error_; }
  explicit operator bool() const { return !error_; }
  const Error& error() const { return error_.value(); }
  void value() const {
    if (error_) throw Failure(error_->message);
  }

 private:
  std::optional<Error> error_;
};

template <class T>
class [[nodiscard]] Result : private Result<void> {
 public:
  template <class U = T>
    requires(!std::is_same_v<std::remove_cvref_t<U>, Result> && std::is_convertible_v<U, T>)
  Result(U&& value) : value_(std::in_place, std::forward<U>(value)) {}  // NOLINT(*-reference-overload)
  Result(Error error) : Result<void>(std::move(error)) {}

  using Result<void>::error;
  using Result<void>::has_value;
  using Result<void>::operator bool;

  T& value() & { return Result<void>::value(), *value_; }
  const T& value() const& { return Result<void>::value(), *value_; }
  T value() && { return std::move(value()); }

  T& operator*() & { return value(); }
  const T& operator*() const& { return value(); }
  T operator*() && { return std::move(value()); }
  T* operator->() { return &value(); }
  const T* operator->() const { return &value(); }

 private:
  std::optional<T> value_;
};

}  // namespace weir
