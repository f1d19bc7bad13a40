/**
 * Each script passes the words up to the cursor to `pawl __complete`, as arguments and never through `eval`.
 * It gets a word and its description on each line, with a tab between them, or else the one line `:files`.
 */
export const COMPLETE = '__complete';
export const FILES = ':files';

const bash = `# Load it with: source <(pawl completion bash)
_pawl() {
  local words word rest
  # COMP_WORDS would have "--output=json" and "sample:v1" in three pieces each.
  rest=\${COMP_LINE:0:COMP_POINT}
  IFS=$' \\t' read -r -a words <<< "$rest"
  [[ $rest == *[[:space:]] ]] && words+=('')
  COMPREPLY=()
  while IFS=$'\\t' read -r word rest; do
    if [[ $word == ${FILES} ]]; then compopt -o default; else COMPREPLY+=("$word"); fi
  done < <(pawl ${COMPLETE} "\${words[@]:1}" 2>/dev/null)
}
complete -F _pawl pawl
`;

const zsh = `#compdef pawl
# Load it after compinit with: source <(pawl completion zsh)
_pawl() {
  local -a offers
  offers=(\${(f)"$(pawl ${COMPLETE} "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  compset -P 1 '--[^=]##='
  if [[ $offers[1] == ${FILES} ]]; then
    _files
  else
    offers=("\${(@)offers/$'\\t'/:}")
    _describe pawl offers
  fi
}
if [[ $funcstack[1] == _pawl ]]; then _pawl "$@"; else compdef _pawl pawl; fi
`;

const fish = `# Save it as ~/.config/fish/completions/pawl.fish
function __pawl_complete
  set -l words (commandline -opc)
  set -e words[1]
  set -l word (commandline -ct)
  set -l flag (string match -r -- '^--[^=]+=' "$word")
  set -l offers (pawl ${COMPLETE} $words "$word" 2>/dev/null)
  if test "$offers[1]" = ${FILES}
    set offers (__fish_complete_path (string replace -r -- '^--[^=]+=' '' "$word"))
  end
  string join \\n -- "$flag"$offers
end
complete -c pawl -e
complete -c pawl -f -a '(__pawl_complete)'
`;

export const SCRIPTS = { bash, zsh, fish };
