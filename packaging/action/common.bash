# shellcheck shell=bash
# Shared by the scripts of the GitHub Action.
set -euo pipefail

# annotate error|warning MESSAGE
annotate() {
  local message=${2//%/%25}
  message=${message//$'\r'/%0D}
  echo "::$1 title=weir::${message//$'\n'/%0A}"
}

fail() {
  annotate error "$1"
  exit 1
}

# The runner obeys commands such as ::set-output in whatever a step prints. Between these two it obeys none.
# The token is in no environment and no file.
stop_commands() {
  unset token
  token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
  echo "::stop-commands::$token"
  trap resume_commands EXIT
}
resume_commands() {
  trap - EXIT
  printf '\n::%s::\n' "$token"
}

# each_pair FUNCTION: calls it with each name and value on stdin, in the format of GITHUB_ENV and GITHUB_OUTPUT.
each_pair() {
  local line value next
  while IFS= read -r line || [[ $line ]]; do
    if [[ ${line%%=*} == *'<<'* ]]; then
      value=
      while IFS= read -r next && [[ $next != "${line#*<<}" ]]; do value+=$next$'\n'; done
      "$1" "${line%%<<*}" "${value%$'\n'}"
    elif [[ $line == *=* ]]; then
      "$1" "${line%%=*}" "${line#*=}"
    fi
  done
}

# Copies stdin as a code block of Markdown. An indented one, since no text can close that.
as_code() {
  echo
  tr -d '\000-\010\013-\037' | sed 's/^/    /'
  printf '\n\n'
}
