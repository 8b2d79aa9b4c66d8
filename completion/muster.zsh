#compdef muster musterd
# Completion for muster and musterd, which are asked what may stand at the cursor.
local -a answer offered
local line="${(@j: :)words[1,CURRENT-1]} $QIPREFIX$PREFIX" ret=1
answer=("${(@f)$(${~${(Q)words[1]}} --help=complete "$line" 2>/dev/null)}")
[[ $PREFIX == --*=* ]] && compset -P 1 '*='

offered=("${(@)${(@)answer[2,-1]%$'\t'}/$'\t'/:}")
(($#offered)) && _describe word offered && ret=0
case $answer[1] in
  files) _files && ret=0 ;;
  folders) _files -/ && ret=0 ;;
  programs) _alternative 'commands:command:_command_names -e' 'files:file:_files' && ret=0 ;;
  hosts) _hosts && ret=0 ;;
  users) _users && ret=0 ;;
esac
return ret
