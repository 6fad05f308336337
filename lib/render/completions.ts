import { shellQuoted } from "../core/words.ts";

export interface FlagOutline {
  name: string;
  summary: string;
  takesValue: boolean;
  choices: readonly string[];
}

/** One command, by the words that lead to it: `["token", "list"]`. The top has none. */
export interface CommandOutline {
  words: string[];
  summary: string;
  /** Its subcommands, or the choices for its first argument. */
  next: { name: string; summary: string }[];
  flags: FlagOutline[];
}

export const SHELLS = ["bash", "zsh", "fish"] as const;

export function completionScript(shell: (typeof SHELLS)[number], commands: CommandOutline[]): string {
  // The longest match must come first.
  return { bash, zsh, fish }[shell](commands.toSorted((a, b) => b.words.length - a.words.length));
}

function pattern({ words }: CommandOutline): string {
  return words.length === 0 ? "*" : `"${words.join(" ")} "*`;
}

function bash(commands: CommandOutline[]): string {
  const cases = commands.map((command) => {
    const choices = command.flags
      .filter(({ choices }) => choices.length > 0)
      .map(({ name, choices }) => `[[ $previous == ${name} ]] && words=${shellQuoted(choices.join(" "))}; `);
    const next =
      command.next.length > 0
        ? `((COMP_CWORD == ${command.words.length + 1})) && words=${shellQuoted(command.next.map(({ name }) => name).join(" "))}; `
        : "";
    return `    ${pattern(command)}) ${next}${choices.join("")}flags=${shellQuoted(command.flags.map(({ name }) => name).join(" "))} ;;`;
  });
  return `_hlx() {
  local current=\${COMP_WORDS[COMP_CWORD]} previous=\${COMP_WORDS[COMP_CWORD-1]} words= flags=
  case "\${COMP_WORDS[*]:1:COMP_CWORD-1} " in
${cases.join("\n")}
  esac
  [[ $current == -* ]] && words=$flags
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}
complete -o default -F _hlx hlx
`;
}

function zsh(commands: CommandOutline[]): string {
  const described = (items: { name: string; summary: string }[]): string =>
    `(${items.map(({ name, summary }) => shellQuoted(summary ? `${name}:${summary}` : name)).join(" ")})`;
  const cases = commands.map((command) => {
    const choices = command.flags
      .filter(({ choices }) => choices.length > 0)
      .map(({ name, choices }) => `[[ $words[CURRENT-1] == ${name} ]] && items=(${choices.join(" ")}); `);
    const next =
      command.next.length > 0 ? `((CURRENT == ${command.words.length + 2})) && items=${described(command.next)}; ` : "";
    return `    ${pattern(command)}) ${next}${choices.join("")}flags=${described(command.flags)} ;;`;
  });
  return `#compdef hlx
_hlx() {
  local -a items flags
  case "$words[2,CURRENT-1] " in
${cases.join("\n")}
  esac
  [[ $words[CURRENT] == -* ]] && items=($flags)
  if (($#items)); then _describe hlx items; else _files; fi
}
if [[ $funcstack[1] == _hlx ]]; then _hlx "$@"; else compdef _hlx hlx; fi
`;
}

function fish(commands: CommandOutline[]): string {
  const lines = commands.flatMap(({ words, next, flags }) => {
    const at = `complete -c hlx -n ${shellQuoted(`__hlx_at ${words.join(" ")}`)}`;
    const within = words.length === 0 ? at : `complete -c hlx -n ${shellQuoted(`__hlx_in ${words.join(" ")}`)}`;
    return [
      ...next.map(({ name, summary }) => `${at} -f -a ${name} -d ${shellQuoted(summary)}`),
      ...flags.map(({ name, summary, takesValue, choices }) => {
        let value = takesValue ? " -r" : "";
        if (choices.length > 0) value = ` -x -a ${shellQuoted(choices.join(" "))}`;
        return `${within} -l ${name.slice(2)}${value} -d ${shellQuoted(summary)}`;
      }),
    ];
  });
  return `function __hlx_at
    set -l words (commandline -opc)
    test "$words[2..]" = "$argv"
end
function __hlx_in
    set -l words (commandline -opc)
    string match -q -- "$argv *" "$words[2..] "
end
${lines.join("\n")}
`;
}
