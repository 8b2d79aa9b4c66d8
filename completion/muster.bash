# shellcheck shell=bash
# Completion for muster and musterd, which are asked what may stand at the cursor.
_muster() {
  local kind word
  COMPREPLY=()
  {
    read -r kind
    while read -r word _; do
      [[ $word == "$2"* ]] && COMPREPLY+=("$word")
    done
  } < <("${1/#\~/$HOME}" --help=complete "${COMP_LINE:0:COMP_POINT}" 2>/dev/null)

  case $kind in
    files) compopt -o default ;; # Readline's own, which knows how to quote.
    folders) compopt -o dirnames ;;
    programs)
      compopt -o default
      [[ -z $2 || $2 == */* ]] || mapfile -t COMPREPLY < <(compgen -A command -- "$2")
      ;;
    hosts) mapfile -t COMPREPLY < <(compgen -A hostname -- "$2") ;;
    users) mapfile -t COMPREPLY < <(compgen -A user -- "$2") ;;
  esac
}
complete -F _muster muster musterd
