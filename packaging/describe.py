"""usage: describe.py VERBENA DESTDIR SHARE

Writes the manual pages and the shells' completion into the folder SHARE under DESTDIR, and prints
their paths without DESTDIR."""

import os
import sys
import time
from pathlib import Path

import completions
import man_pages
from command_help import output_of, read_commands


def files_for(program: str) -> dict[str, str]:
    commands = read_commands(program)
    built = int(os.environ.get("SOURCE_DATE_EPOCH", os.path.getmtime(program)))
    version = output_of(program, "--version").strip()
    edition = f'{time.strftime("%Y-%m-%d", time.gmtime(built))} "{version}"'
    return {
        "man/man1/verbena.1": man_pages.overview_page(commands, edition),
        **{
            f"man/man1/verbena-{command.name}.1": man_pages.command_page(command, edition)
            for command in commands
        },
        "bash-completion/completions/verbena": completions.bash(commands),
        "zsh/site-functions/_verbena": completions.zsh(commands),
        "fish/vendor_completions.d/verbena.fish": completions.fish(commands),
    }


def main(program: str, destination: str, share: str) -> None:
    os.umask(0o022)
    for name, text in files_for(program).items():
        path = Path(f"{destination}{share}/{name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        print(f"{share}/{name}")


if __name__ == "__main__":
    main(*sys.argv[1:])
