"""Manual pages, in roff."""

from command_help import Command

STATUS = (
    ".SH EXIT STATUS\n"
    "0 for success, 1 for findings or a failed operation, and 2 for bad usage or input.\n"
)


def roff(text: str) -> str:
    escaped = text.replace("\\", r"\e").replace("-", r"\-")
    return r"\&" + escaped.replace("`", r"\(ga").replace("'", r"\(aq").replace("^", r"\(ha")


def head(name: str, summary: str, edition: str) -> str:
    return (
        f'.TH {name.upper()} 1 {edition} "Verbena Manual"\n'
        f".SH NAME\n{roff(name)} \\- {roff(summary[0].lower() + summary[1:])}\n"
    )


def command_page(command: Command, edition: str) -> str:
    options = "".join(
        f".TP\n\\fB{roff(option.name)}\\fR"
        + (f" \\fI{roff(option.argument)}\\fR" if option.argument else "")
        + f"\n{roff(option.help)}\n"
        for option in command.options
    )
    return (
        head(f"verbena-{command.name}", command.summary, edition)
        + f".SH SYNOPSIS\n.B verbena {command.name}\n{roff(command.usage)}\n"
        + f".SH DESCRIPTION\n{roff(command.summary)}.\n"
        + f".SH OPTIONS\n{options}"
        + STATUS
        + ("Once COMMAND has started, its status is passed on.\n" if command.runs_command else "")
        + ".SH SEE ALSO\n.BR verbena (1)\n"
    )


def overview_page(commands: list[Command], edition: str) -> str:
    listed = "".join(
        f".TP\n.BR verbena\\-{command.name} (1)\n{roff(command.summary)}.\n" for command in commands
    )
    return (
        head("verbena", "An InfiniBand and ConnectX fabric in software", edition)
        + ".SH SYNOPSIS\n.B verbena\nCOMMAND [OPTION...]\n"
        + ".SH DESCRIPTION\n"
        + "Verbena runs unmodified RDMA programs on emulated adapters and switches,\n"
        + "without root.\nIt also simulates, plans and checks large fabrics.\n"
        + "Results go to stdout, and progress and diagnostics to stderr.\n"
        + f".SH COMMANDS\n{listed}"
        + STATUS
        + ".SH EXAMPLES\n.B verbena run \\-\\- ibv_devinfo\n"
        + ".SH SEE ALSO\nThe manual is in\n.IR share/doc/verbena ,\n"
        + "under the prefix that has this page.\n"
    )
