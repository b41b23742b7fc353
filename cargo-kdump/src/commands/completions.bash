# shellcheck shell=bash
# Hands `cargo kdump` to the function above, and the rest to Cargo's own.
_cargo_with_kdump() {
  if [[ ${COMP_WORDS[1]} == kdump ]] && ((COMP_CWORD > 1)); then
    local words=(cargo_kdump "${COMP_WORDS[@]:2}") position=$((COMP_CWORD - 1))
    local COMP_WORDS=("${words[@]}") COMP_CWORD=$position
    _cargo_kdump cargo_kdump "$2" "$3"
  elif declare -F _cargo >/dev/null; then
    _cargo "$@"
  fi
}

if ! declare -F _cargo >/dev/null && declare -F _completion_loader >/dev/null; then
  _completion_loader cargo || true
fi
complete -F _cargo_with_kdump -o bashdefault -o default cargo
