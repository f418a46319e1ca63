"""Completion for bash, zsh and fish."""

import re
import shlex

from command_help import Command, Option

# The fabrics that are up are the folders that have a control socket.
RUNNING = (
    'for s in "${VERBENA_RUNTIME_DIR:-/dev/shm}/verbena-$(id -u)"/*/control; do'
    ' [ -S "$s" ] && basename "${s%/control}"; done'
)
LIST_FABRICS = f"sh -c {shlex.quote(RUNNING)}"

BASH = """\
_verbena() {
    local word=$2 previous=$3 options paths values actions before
    if ((COMP_CWORD == 1)); then
        mapfile -t COMPREPLY < <(compgen -W '@COMMANDS@' -- "$word")
        return
    fi
    for ((before = 2; before < COMP_CWORD; before++)); do
        if [[ ${COMP_WORDS[before]} == -- ]]; then
            ((before + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$word")
            return
        fi
    done
    case ${COMP_WORDS[1]} in
@CASES@
    esac
    if [[ $previous == --name ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$(@FABRICS@)" -- "$word")
    elif [[ " $paths " == *" $previous "* ]]; then
        return
    elif [[ " $values " == *" $previous "* ]]; then
        compopt +o default 2>/dev/null
    elif [[ $word == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$options" -- "$word")
    elif ((COMP_CWORD == 2)); then
        mapfile -t COMPREPLY < <(compgen -W "$actions" -- "$word")
    fi
}
complete -o default -F _verbena verbena
"""

ZSH = """\
#compdef verbena
local -a commands=(
@COMMANDS@
)
if ((CURRENT == 2)); then
  _describe command commands
  return
fi
local -a fabrics=($(@FABRICS@))
shift words
((CURRENT--))
case $words[1] in
@CASES@
esac
"""


def fill(template: str, commands: str, cases: list[str]) -> str:
    parts = {"COMMANDS": commands, "CASES": "\n".join(cases), "FABRICS": LIST_FABRICS}
    return re.sub(r"@([A-Z]+)@", lambda match: parts[match[1]], template)


def spell(options: list[Option]) -> str:
    return shlex.quote(" ".join(name for option in options for name in option.spellings))


def bash(commands: list[Command]) -> str:
    cases = [
        f"    {command.name})\n"
        f"        options={spell(command.options)}\n"
        f"        paths={spell([option for option in command.options if option.takes_path])}\n"
        f"        values={spell([option for option in command.options if option.argument])}\n"
        f"        actions={shlex.quote(' '.join(command.actions))} ;;"
        for command in commands
    ]
    return fill(BASH, " ".join(command.name for command in commands), cases)


def zsh_text(text: str) -> str:
    return re.sub(r"([][:\\])", r"\\\1", text)


def zsh_option(name: str, option: Option) -> str:
    if option.argument is None:
        return f"{name}[{zsh_text(option.help)}]"
    action = "_files" if option.takes_path else "($fabrics)" if name == "--name" else " "
    joint = "=" if name.startswith("--") else ""
    return f"*{name}{joint}[{zsh_text(option.help)}]:{zsh_text(option.argument)}:{action}"


def zsh_case(command: Command) -> str:
    specs = [zsh_option(name, option) for option in command.options for name in option.spellings]
    if command.actions:
        specs.append(f"1:action:({' '.join(command.actions)})")
    specs.append("*:::command:_normal" if command.runs_command else "*:file:_files")
    lines = " \\\n    ".join(map(shlex.quote, specs))
    return f"{command.name})\n  _arguments -S \\\n    {lines} ;;"


def zsh(commands: list[Command]) -> str:
    described = "\n".join(f"  {shlex.quote(f'{one.name}:{one.summary}')}" for one in commands)
    return fill(ZSH, described, [zsh_case(command) for command in commands])


def fish_text(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def fish_option(option: Option) -> str:
    words = [f"-l {name[2:]}" if name[1] == "-" else f"-s {name[1]}" for name in option.spellings]
    if option.argument:
        words.append("-rF" if option.takes_path else "-x")
    if option.name == "--name":
        words.append("-a '(__verbena_fabrics)'")
    return f"{' '.join(words)} -d {fish_text(option.help)}"


def fish(commands: list[Command]) -> str:
    lines = [
        f"function __verbena_fabrics\n    {LIST_FABRICS}\nend",
        "function __verbena_in\n    set -l words (commandline -opc)\n"
        '    test "$words[2]" = $argv[1]; and not contains -- -- $words\nend',
    ]
    for command in commands:
        lines.append(
            f"complete -c verbena -n 'test (count (commandline -opc)) = 1' -f -a {command.name}"
            f" -d {fish_text(command.summary)}"
        )
        within = f"complete -c verbena -n '__verbena_in {command.name}'"
        lines += [f"{within} {fish_option(option)}" for option in command.options]
        if command.actions:
            lines.append(
                f"{within} -n 'test (count (commandline -opc)) = 2'"
                f" -f -a '{' '.join(command.actions)}'"
            )
    return "\n".join(lines) + "\n"
