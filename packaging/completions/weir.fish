function __weir_candidates
    set -l before (commandline -opc)
    set -l begun (commandline -ct)
    $before[1] complete -- $before[2..] "$begun" 2>/dev/null
end
complete -c weir -n '__weir_candidates | string length -q' -f -a '(__weir_candidates)'
