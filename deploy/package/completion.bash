# shellcheck shell=bash
# Completes redferry-export and redferry-import from their own --help.
_redferry() {
    local program=$1 current=$2 previous=$3 commands command='' word words=''
    program=${program/#\~\//$HOME/}
    commands=$("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]\+\) .*/\1/p')
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ -n $command ]] || command=$(grep -Fx -e "$word" <<<"$commands")
    done
    if [[ $previous == --log-format ]]; then
        words='plain json'
    elif [[ $current == -* ]]; then
        words=$("$program" ${command:+"$command"} --help |
            sed -n 's/^  \(-., \)\?\(--[a-z0-9-]\+\).*/\2/p')
    elif [[ -z $command && $previous != -c && $previous != --config ]]; then
        words=$commands
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -o default -F _redferry redferry-export redferry-import
