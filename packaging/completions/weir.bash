# shellcheck shell=bash
# bash completion for weir
_weir() {
  local line=${COMP_LINE:0:COMP_POINT} words last
  read -ra words <<<"$line"
  [[ $line != *[[:space:]] ]] || words+=("")
  mapfile -t COMPREPLY < <("$1" complete -- "${words[@]:1}" 2>/dev/null)
  # bash replaces only what follows the last colon, as in preset:npm.
  last=${words[-1]}
  [[ $last != *:* || $COMP_WORDBREAKS != *:* ]] || COMPREPLY=("${COMPREPLY[@]#"${last%:*}":}")
}
complete -o default -F _weir weir
